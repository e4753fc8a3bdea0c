"""Fit a model on the columns beside shuffled copies of them."""
