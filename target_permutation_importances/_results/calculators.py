"""Pure functions from the importances of actual and random runs to one table."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._stats.null_runs import empirical_p_values, hit_shares, wasserstein_distances
from .._stats.significance import benjamini_hochberg, centre, fewest_trials, fwer_p_values
from .._utils.arrays import Array


class _Runs(NamedTuple):
    features: pd.Index
    actual: Array
    random: Array


def read_importances(frame: Any, run: str) -> Array:
    """The importances in one run's frame, checked."""
    if not isinstance(frame, pd.DataFrame) or not {"feature", "importance"} <= set(frame.columns):
        raise ValueError(f"The importances of {run} must be a frame with the columns 'feature' and 'importance'.")
    values = frame["importance"].to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(values).all():
        features = list(frame["feature"][~np.isfinite(values)])[:5]
        raise ValueError(f"In {run}, the importance is NaN or infinite for {features}. Check the model's fit.")
    return np.asarray(values)


def _stack(actual: list[pd.DataFrame], random: list[pd.DataFrame]) -> _Runs:
    """Line the runs up by feature, sorted by name if the names can be sorted."""
    if not actual or not random:
        raise ValueError("A calculator needs at least one actual run and one random run.")
    runs = [
        (f"{kind} run {i}", frame)
        for kind, frames in (("actual", actual), ("random", random))
        for i, frame in enumerate(frames)
    ]
    rows = [read_importances(frame, run) for run, frame in runs]
    first = actual[0]["feature"]
    features = pd.Index(first.array, dtype=first.dtype, tupleize_cols=False)
    if not features.is_unique:
        raise ValueError(f"In actual run 0, features appear twice: {list(features[features.duplicated()])}.")
    for i, (run, frame) in enumerate(runs):
        names = frame["feature"]
        if not _same_order(first, names):
            positions = features.get_indexer(pd.Index(names.array, dtype=names.dtype, tupleize_cols=False))
            if not np.array_equal(np.sort(positions), np.arange(len(features))):
                odd = list(set(features) ^ set(names))[:5] or "some appear twice"
                raise ValueError(f"The features of {run} differ from those of actual run 0: {odd}.")
            rows[i] = rows[i][np.argsort(positions)]
    try:
        order = features.argsort()
    except TypeError:
        order = np.arange(len(features))
    values = np.array(rows)[:, order]
    return _Runs(features[order], values[: len(actual)], values[len(actual) :])


def _same_order(first: pd.Series, second: pd.Series) -> bool:
    return bool(first.dtype == second.dtype and first.array.equals(second.array))


def _table(runs: _Runs, importance: Array, **extra: Any) -> pd.DataFrame:
    def spread(values: Array) -> Array:
        return values.std(axis=0, ddof=1) if len(values) > 1 else np.full(values.shape[1], np.nan)

    return pd.DataFrame(
        {
            "feature": runs.features,
            "importance": importance,
            "mean_actual_importance": runs.actual.mean(axis=0),
            "mean_random_importance": runs.random.mean(axis=0),
            "std_actual_importance": spread(runs.actual),
            "std_random_importance": spread(runs.random),
            **extra,
        }
    )


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """A calculator's table, best first. Ties, which saturating calculators give, go by actual - random."""
    gap = table["mean_actual_importance"] - table["mean_random_importance"]
    return table.iloc[np.lexsort((-gap.to_numpy(), -table["importance"].to_numpy()))]


def compute_permutation_importance_by_subtraction(
    actual_importance_dfs: list[pd.DataFrame], random_importance_dfs: list[pd.DataFrame]
) -> pd.DataFrame:
    """Importance is mean actual - mean random.

    Every calculator takes one frame per run, with the columns `feature` and `importance`. It returns a
    row per feature, sorted by feature: `feature`, `importance`, `mean_actual_importance`,
    `mean_random_importance`, `std_actual_importance` and `std_random_importance`.

    Examples:
        >>> def run(value): return pd.DataFrame({"feature": ["age"], "importance": [value]})
        >>> compute_permutation_importance_by_subtraction([run(5)], [run(1), run(2)])["importance"].item()
        3.5
    """
    runs = _stack(actual_importance_dfs, random_importance_dfs)
    return _table(runs, runs.actual.mean(axis=0) - runs.random.mean(axis=0))


def compute_permutation_importance_by_division(
    actual_importance_dfs: list[pd.DataFrame], random_importance_dfs: list[pd.DataFrame]
) -> pd.DataFrame:
    """Importance is mean actual / (mean random + 1).

    Examples:
        >>> def run(value): return pd.DataFrame({"feature": ["age"], "importance": [value]})
        >>> compute_permutation_importance_by_division([run(5)], [run(1), run(2)])["importance"].item()
        2.0
    """
    runs = _stack(actual_importance_dfs, random_importance_dfs)
    return _table(runs, runs.actual.mean(axis=0) / (runs.random.mean(axis=0) + 1))


def compute_permutation_importance_by_wasserstein_distance(
    actual_importance_dfs: list[pd.DataFrame], random_importance_dfs: list[pd.DataFrame]
) -> pd.DataFrame:
    """Importance is the distance between the two samples, also given as `wasserstein_distance`.

    A distance has no sign: a feature far below its random runs ranks high too.

    Examples:
        >>> def run(value): return pd.DataFrame({"feature": ["age"], "importance": [value]})
        >>> table = compute_permutation_importance_by_wasserstein_distance([run(2)], [run(1), run(5)])
        >>> table["importance"].item()
        2.0
    """
    runs = _stack(actual_importance_dfs, random_importance_dfs)
    distances = wasserstein_distances(runs.actual, runs.random)
    return _table(runs, distances, wasserstein_distance=distances)


def compute_permutation_importance_by_boruta_hits(
    actual_importance_dfs: list[pd.DataFrame], random_importance_dfs: list[pd.DataFrame]
) -> pd.DataFrame:
    """Importance is the share of (actual, random) run pairs in which a feature beats every random one.

    `decision` is accepted from 0.95, rejected below 0.5, else tentative. It promises no error rate, and
    misses weak features beside strong ones: `select` does better on both counts.

    Examples:
        >>> def run(value): return pd.DataFrame({"feature": ["age"], "importance": [value]})
        >>> compute_permutation_importance_by_boruta_hits([run(5)], [run(1), run(2)])["decision"].item()
        'accepted'
    """
    runs = _stack(actual_importance_dfs, random_importance_dfs)
    shares = hit_shares(runs.actual, runs.random)
    decision = np.select([shares >= 0.95, shares < 0.5], ["accepted", "rejected"], "tentative")
    return _table(runs, shares, decision=decision)


def compute_permutation_importance_by_p_value(
    actual_importance_dfs: list[pd.DataFrame], random_importance_dfs: list[pd.DataFrame]
) -> pd.DataFrame:
    """Importance is -log10 of the empirical p-value of Altmann et al. (2010).

    `p_value` is per feature. `p_fwer` and `p_fdr` allow for testing many; `p_fdr` needs about 20 times as
    many random runs as there are features per true one. Weak features beside strong ones are missed:
    `select` finds more.

    Examples:
        >>> def run(value): return pd.DataFrame({"feature": ["age"], "importance": [value]})
        >>> compute_permutation_importance_by_p_value([run(5)], [run(1)] * 19)["p_value"].item()
        0.05
    """
    runs = _stack(actual_importance_dfs, random_importance_dfs)
    if len(runs.random) < fewest_trials(0.05):
        warnings.warn(
            f"With {len(runs.random)} random runs no p-value can reach 0.05. Use num_random_runs=19 or more.",
            stacklevel=2,
        )
    p_values = empirical_p_values(runs.actual, runs.random)
    p_fwer = fwer_p_values(centre(runs.actual, runs.random))
    p_fdr = benjamini_hochberg(p_values)
    return _table(runs, np.log10(1 / p_values), p_value=p_values, p_fwer=p_fwer, p_fdr=p_fdr)
