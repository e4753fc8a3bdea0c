"""Search for short lists of columns by fitting a model on them, and score the search honestly."""
