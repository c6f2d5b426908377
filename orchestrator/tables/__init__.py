"""CSV and xlsx files as tables of text and numbers, whatever they are about.

May import: errors, text, wording.
"""
