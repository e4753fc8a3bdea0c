"""Null importances: what a model gives each column, against what it gives when the target is shuffled."""

from ._methods.compute import compute
from ._methods.generic_compute import generic_compute
from ._results.calculators import (
    compute_permutation_importance_by_boruta_hits,
    compute_permutation_importance_by_division,
    compute_permutation_importance_by_p_value,
    compute_permutation_importance_by_subtraction,
    compute_permutation_importance_by_wasserstein_distance,
)

__all__ = [
    "compute",
    "compute_permutation_importance_by_boruta_hits",
    "compute_permutation_importance_by_division",
    "compute_permutation_importance_by_p_value",
    "compute_permutation_importance_by_subtraction",
    "compute_permutation_importance_by_wasserstein_distance",
    "generic_compute",
]
