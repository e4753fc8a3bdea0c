"""Measurements of error rates, speed, and the effect of selection on real data."""
