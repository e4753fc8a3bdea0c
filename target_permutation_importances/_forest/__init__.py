"""The built-in forest. Only `estimator` and `targets` can be imported without loading numba."""
