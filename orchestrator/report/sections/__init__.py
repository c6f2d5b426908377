"""The sections of a report, one file each.

May import: the rest of report but its page, and analysis and all below it.
"""
