"""The built-in forest. Only `estimator`, `inputs` and `sizes` can be imported without loading numba."""
