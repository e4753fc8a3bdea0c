"""Every use of another library's private or undocumented API. Look here first when an upgrade breaks something."""

import copy
from typing import Any

import joblib.parallel

# numba: leave out reference counting, for a function that allocates nothing.
NUMBA_WITHOUT_REFERENCE_COUNTS = {"_nrt": False}
# What scikit-learn's `set_output` and `set_fit_request` store.
_OUTPUT_SETTING, _REQUEST_SETTING = "_sklearn_output_config", "_metadata_request"


def joblib_backend(prefer: str | None) -> Any:
    return joblib.parallel.get_active_backend(prefer=prefer)[0]


def joblib_configured_jobs() -> int | None:
    """`n_jobs` of an enclosing `parallel_config`, which joblib forgets when threads are preferred."""
    n_jobs: int | None = joblib.parallel.get_active_backend()[1]
    return n_jobs


def numba_code_generation() -> Any:
    """numba's helpers for loops and variables in LLVM code."""
    from numba.core import cgutils

    return cgutils


def copy_sklearn_settings(source: Any, target: Any) -> None:
    """scikit-learn's `clone` does this too, but refuses some CatBoost models."""
    for name in (_OUTPUT_SETTING, _REQUEST_SETTING):
        if hasattr(source, name):
            setattr(target, name, copy.deepcopy(getattr(source, name)))


def sklearn_output_setting(transformer: Any) -> str | None:
    setting: str | None = getattr(transformer, _OUTPUT_SETTING, {}).get("transform")
    return setting


def declared_estimator_type(estimator: Any) -> str | None:
    """How CatBoost, and scikit-learn before 1.6, say "classifier" or "regressor"."""
    return getattr(estimator, "_estimator_type", None)


def without_scipy_random_state(state: dict[str, Any]) -> dict[str, Any]:
    """A distribution's state, less NumPy's global generator, which it holds."""
    return {name: member for name, member in state.items() if name != "_random_state"}


def shap_unsupported_model_error(shap: Any) -> type[Exception]:
    error: type[Exception] = shap.utils._exceptions.InvalidModelError
    return error
