"""The campaign's settings: read, validated once, and frozen.

May import: tables, and strategies.
"""
