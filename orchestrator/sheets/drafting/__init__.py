"""A first campaign file, drafted from a table of past experiments. It writes no file itself.

May import: the rest of sheets, tables.
"""
