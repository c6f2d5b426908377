"""The classical methods, against other implementations and their papers."""
