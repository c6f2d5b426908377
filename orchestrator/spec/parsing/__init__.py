"""From a campaign file's text to data, and from data to checked settings.

May import: the rest of `spec` but `source`, and what lies below it.
"""
