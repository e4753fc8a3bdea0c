"""The built-in forest. Only `estimator` and `sizes` can be imported without loading numba."""
