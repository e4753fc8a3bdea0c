"""`shortlist`'s default model, LightGBM, and raw data as it needs it."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.codes import value_codes
from .._data.dataset import Dataset
from .._data.encoded_target import Output
from .._utils.arrays import Table
from .._utils.imports import require
from .._utils.private_apis import sklearn_score_keywords
from .events import CoxBooster
from .types import Estimator

_FEWEST_ROWS_OF_A_LEVEL = 2
_ROWS_PER_EVENT = 10  # Further rows of the common class teach little.
_PENALTY_WITH_FEW_EVENTS = 5.0  # Else a leaf with one event gets a huge value.
_EVENTS_OF_A_LEAF = 20
_FEW_ROWS = 100  # One column may part their classes by luck, and a booster would then be far too sure.


def default_booster(outputs: list[Output], dataset: Dataset, scoring: object) -> Estimator:
    try:
        lightgbm = require("lightgbm", "shortlist")
        multioutput = require("sklearn.multioutput", "shortlist")
    except ImportError as error:
        advice = "shortlist's default model is LightGBM: pip install lightgbm scikit-learn, or pass a model."
        raise ImportError(advice, name=error.name) from error
    (target, is_classification), *other_outputs = outputs
    n_rows = len(target)
    n_events = n_rows - target.value_counts().max() if is_classification else n_rows
    if dataset.kind_of_events:
        n_events = dataset.has_event.sum()
    n_telling = min(n_rows, _ROWS_PER_EVENT * n_events)
    penalty = 0.0
    if n_telling < n_rows or (is_classification and n_rows < _FEW_ROWS):
        penalty = _PENALTY_WITH_FEW_EVENTS
    booster = (lightgbm.LGBMClassifier if is_classification else lightgbm.LGBMRegressor)(
        n_estimators=100,
        # On few rows, a booster of the usual size fits the noise, and a constant would beat it.
        learning_rate=0.1 if n_telling >= 1000 else 0.05,
        num_leaves=int(np.clip(n_telling // 130, 3, 15)),
        min_child_samples=int(np.clip(n_rows // 15, 2, 20)),
        # The defaults would keep a small table's categories from ever being split.
        min_data_per_group=int(np.clip(n_rows // 30, 2, 100)),
        cat_smooth=min(n_rows / 100, 10),
        cat_l2=min(n_rows / 100, 10),
        reg_lambda=penalty,
        max_bin=63,
        importance_type="gain",
        deterministic=True,
        force_col_wise=True,
        n_jobs=1,
    )
    if dataset.kind_of_events:
        # A leaf must expect some events, however many rows of short exposure it has.
        least_events = min(_EVENTS_OF_A_LEAF, n_events / 10)
        booster.set_params(objective="poisson", reg_lambda=_PENALTY_WITH_FEW_EVENTS, min_child_weight=2 * least_events)
        return booster if dataset.event is None else CoxBooster(booster)
    if needs_positive_predictions(scoring) and not is_classification:
        booster.set_params(objective="poisson")
    if not other_outputs:
        return booster
    if require("sklearn", "shortlist").get_config().get("enable_metadata_routing"):
        booster.set_fit_request(sample_weight=True)
    return (multioutput.MultiOutputClassifier if is_classification else multioutput.MultiOutputRegressor)(booster)


def needs_positive_predictions(scoring: object) -> bool:
    if "tweedie" in str(scoring):
        return bool(sklearn_score_keywords(scoring).get("power", 0) != 0)
    return any(word in str(scoring) for word in ("poisson_deviance", "gamma_deviance", "squared_log_error"))


def for_booster(X: Table) -> Table:
    """Numbers stay, other ordered values become their ranks, and the rest become categories."""
    if sparse.issparse(X):
        return X.astype(np.float64)
    if not isinstance(X, pd.DataFrame) and X.dtype.kind in "biuf":
        return X
    columns = {f"column{position}": _plain(column) for position, (_, column) in enumerate(pd.DataFrame(X).items())}
    frame = pd.DataFrame(columns)
    return frame if (frame.dtypes == "category").any() else frame.to_numpy()  # An array is fitted sooner.


def _plain(column: pd.Series) -> object:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        return column.to_numpy(np.float64)
    codes, distinct, is_ordered = value_codes(column)
    if is_ordered:
        return np.where(codes < 0, np.nan, codes)
    # Numbered at random: in order of appearance, levels would reveal a sorted target.
    is_common = np.bincount(codes[codes >= 0], minlength=len(distinct)) >= _FEWEST_ROWS_OF_A_LEVEL
    numbers = np.where(is_common, np.random.default_rng(0).permutation(len(distinct)), len(distinct))
    return pd.Categorical(np.append(numbers, len(distinct) + 1)[codes])
