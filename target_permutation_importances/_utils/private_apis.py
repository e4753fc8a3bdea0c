"""Every use of another library's private or undocumented API. Look here first when an upgrade breaks something."""

import copy
import pickle
import re
from typing import Any

import joblib.parallel

# numba: leave out reference counting, for a function that allocates nothing.
NUMBA_WITHOUT_REFERENCE_COUNTS = {"_nrt": False}
# What scikit-learn's `set_output` and `set_fit_request` store.
_OUTPUT_SETTING, _REQUEST_SETTING = "_sklearn_output_config", "_metadata_request"
_OLD_TAGS = {"allow_nan": True, "requires_y": True, "multioutput": True}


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


def sklearn_score_function(scorer: Any) -> Any:
    """The metric inside what `make_scorer` returns. Any other scorer is its own."""
    return getattr(scorer, "_score_func", scorer)


def sklearn_score_keywords(scorer: Any) -> dict[str, Any]:
    """Those that `make_scorer` passes on to its metric."""
    return dict(getattr(scorer, "_kwargs", {}))


def numba_recompiles_if_damaged(dispatcher: Any) -> None:
    """A full disk or a killed process can leave a cache's files cut short, and numba then fails on every call."""
    cache = dispatcher._cache
    load = cache.load_overload

    def load_or_forget(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except (EOFError, pickle.UnpicklingError):
            cache.flush()
            return None

    cache.load_overload = load_or_forget


def sksurv_predicts_risk(estimator: Any) -> bool:
    """A few of scikit-survival's models predict times."""
    return bool(getattr(estimator, "_predict_risk_score", True))


def without_scipy_random_state(state: dict[str, Any]) -> dict[str, Any]:
    """A distribution's state, less NumPy's global generator, which it holds."""
    return {name: member for name, member in state.items() if name != "_random_state"}


def shap_unsupported_model_error(shap: Any) -> type[Exception]:
    error: type[Exception] = shap.utils._exceptions.InvalidModelError
    return error


def sklearn_is_at_least(major: int, minor: int) -> bool:
    """Hosted notebooks have releases from 1.2 on, and the estimator protocol changed in 1.6."""
    import sklearn

    return tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2])) >= (major, minor)


def sklearn_checks_of_shape() -> dict[str, Any]:
    """Keywords of `check_array` that check the shape, and leave the values to the model."""
    finite = "ensure_all_finite" if sklearn_is_at_least(1, 6) else "force_all_finite"
    return {"dtype": None, "accept_sparse": True, finite: False}


def sklearn_check_against_fit(estimator: Any, X: Any) -> Any:
    """`X` as an array or a sparse matrix, if it has the columns of the estimator's fit."""
    if not sklearn_is_at_least(1, 6):
        return estimator._validate_data(X, reset=False, **sklearn_checks_of_shape())
    from sklearn.utils.validation import validate_data

    return validate_data(estimator, X, reset=False, **sklearn_checks_of_shape())


class TagsBeforeSklearn16:
    """What `__sklearn_tags__` says from 1.6 on."""

    def _more_tags(self) -> dict[str, Any]:
        return dict(_OLD_TAGS)


class SelectorTags:
    """scikit-learn's checks want the old and the new form of the tags in one class."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return dict(_OLD_TAGS)
