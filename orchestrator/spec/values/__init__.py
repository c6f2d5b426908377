"""What Python can say about a parameter and a file cannot: distributions, and objects as choices.

May import: errors. It knows other libraries' classes by their names, and imports none of them.
"""
