"""Which columns carry the signal: a sum of single effects, each with the set of columns that may be its carrier."""
