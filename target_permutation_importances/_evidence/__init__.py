"""Ways to test a column."""
