"""Methods that improve one point at a time, and restart when it is done.

May import: space, and the modules beside it.
"""
