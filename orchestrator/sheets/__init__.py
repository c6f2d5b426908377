"""The lab bench: batches go out as sheets, and come back as people have filled them in.

May import: analysis and all below it.
"""
