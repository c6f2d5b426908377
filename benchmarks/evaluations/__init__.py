"""How many evaluations `auto` saves, on test functions and on measured data."""
