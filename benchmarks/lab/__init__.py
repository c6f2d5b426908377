"""Campaigns at the bench, on measured data sets."""
