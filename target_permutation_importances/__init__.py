"""Find the columns that really matter, by comparing importances with those of shuffled data."""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from . import _moved_modules
from ._adapters.boruta_shap.estimator import BorutaShap, load_data
from ._data.notices import DataWarning
from ._forest.estimator import Forest
from ._methods.boruta import boruta
from ._methods.select import select
from ._methods.shortlist import shortlist
from ._methods.signals import signals
from ._methods.stability import stability
from ._results.loading import load
from ._results.plots import plot_importances
from ._results.selection import Selection
from ._results.shortlist import Shortlist
from ._results.signals import Signals
from ._utils.imports import require as _require
from ._utils.version import VERSION as _VERSION
from .functional import (
    compute,
    compute_permutation_importance_by_boruta_hits,
    compute_permutation_importance_by_division,
    compute_permutation_importance_by_p_value,
    compute_permutation_importance_by_subtraction,
    compute_permutation_importance_by_wasserstein_distance,
    generic_compute,
)
from .sklearn_wrapper import TargetPermutationImportancesWrapper

if _TYPE_CHECKING:
    from ._adapters.selectors import BorutaSelector, ShadowSelector, ShortlistSelector, SignalSelector

_moved_modules.register()

__version__ = _VERSION
__all__ = [
    "BorutaSelector",
    "BorutaShap",
    "DataWarning",
    "Forest",
    "Selection",
    "ShadowSelector",
    "Shortlist",
    "ShortlistSelector",
    "SignalSelector",
    "Signals",
    "TargetPermutationImportancesWrapper",
    "boruta",
    "compute",
    "compute_permutation_importance_by_boruta_hits",
    "compute_permutation_importance_by_division",
    "compute_permutation_importance_by_p_value",
    "compute_permutation_importance_by_subtraction",
    "compute_permutation_importance_by_wasserstein_distance",
    "generic_compute",
    "load",
    "load_data",
    "plot_importances",
    "select",
    "shortlist",
    "signals",
    "stability",
]


def __getattr__(name: str) -> _Any:
    """Load the selectors, and with them scikit-learn, on first use."""
    if name not in ("BorutaSelector", "ShadowSelector", "ShortlistSelector", "SignalSelector"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        _require("sklearn.feature_selection", name)
    except ImportError:  # `import *` must work without it, so the error waits for the call.
        return lambda *arguments, **keywords: _require("sklearn.feature_selection", name)
    from ._adapters import selectors

    return getattr(selectors, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
