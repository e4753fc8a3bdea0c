"""Rows to fit on and rows to score on, in a way that suits how the rows depend on each other."""

import copy
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._utils.arrays import Integers
from .._utils.checks import check_count
from .dataset import Dataset
from .shuffles import Shuffle, places_in_strata

Splitter: TypeAlias = Any  # With scikit-learn's split(X, y, groups), or a list of pairs of rows
_DEFAULT_FOLDS = 3


class Split(NamedTuple):
    train: Integers
    test: Integers


def is_splitter(cv: int | Splitter | None) -> bool:
    return cv is not None and not isinstance(cv, Integral)


def own_folds(cv: int | None, shuffle: Shuffle, strata: Integers | None, rng: np.random.Generator) -> list[Split]:
    """Earlier rows against later ones, whole groups, or even shares of the strata."""
    n_folds = _DEFAULT_FOLDS if cv is None else check_count("cv", cv, least=2)
    is_in_time = shuffle.kind == "circular"
    units, name = (shuffle.periods, "periods") if is_in_time else (shuffle.groups, "groups")
    n_units = shuffle.n_rows if units is None else int(units.max()) + 1
    if n_units < n_folds + is_in_time:
        raise ValueError(f"{n_folds} folds need more than {n_units} {'rows' if units is None else name}. Lower cv.")
    if is_in_time:
        times, parts = shuffle.times, np.array_split(np.arange(n_units), n_folds + 1)
        return [Split(np.flatnonzero(times < part[0]), np.flatnonzero(np.isin(times, part))) for part in parts[1:]]
    if shuffle.groups is not None:
        fold = _deal_groups(np.bincount(shuffle.groups), n_folds, rng)[shuffle.groups]
    else:
        place, size = places_in_strata(shuffle.n_rows, strata, rng)
        start = 0 if strata is None else strata
        fold = np.where(size > 1, (place + start) % n_folds, -1)  # No fit could predict a class that it never saw.
    return [Split(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(n_folds)]


def _deal_groups(sizes: Integers, n_folds: int, rng: np.random.Generator) -> Integers:
    """From the largest group down, so that the folds come out about equal."""
    mixed = rng.permutation(len(sizes))
    fold = np.empty(len(sizes), np.int64)
    fold[mixed[np.argsort(-sizes[mixed], kind="stable")]] = np.arange(len(sizes)) % n_folds
    return fold


def splitter_folds(cv: Splitter, dataset: Dataset, seed: int) -> list[Split]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(f"cv must be a number of folds or a scikit-learn splitter; got {cv!r}.")
    places = np.arange(dataset.n_rows)
    if hasattr(cv, "split") and not hasattr(cv, "test_fold"):
        if getattr(cv, "random_state", 0) is None and getattr(
            cv, "shuffle", True
        ):  # It would use NumPy's global state.
            cv = copy.copy(cv)
            cv.random_state = seed
        cv = cv.split(dataset.features.values, dataset.target.values, dataset.group_labels)
    else:  # These list the rows of the input, of which some may be gone.
        cv = cv.split() if hasattr(cv, "split") else cv
        if dataset.is_kept is not None:
            places = np.where(dataset.is_kept, dataset.is_kept.cumsum() - 1, -1)
    parts = [(places[train], places[test]) for train, test in cv]
    if not parts:
        raise ValueError("cv gave no folds. A generator is used up by its first fit: pass list(cv), or the splitter.")
    return [Split(train[train >= 0], test[test >= 0]) for train, test in parts]


def check_folds(folds: list[Split], shuffle: Shuffle) -> None:
    """Refuse folds that break what `shuffle` says of the rows."""
    for train, test in folds:
        if len(train) == 0 or len(test) == 0:
            raise ValueError("A fold has no rows to fit or to score on. Use fewer folds.")
        if shuffle.kind == "circular" and shuffle.times[train].max() > shuffle.times[test].min():
            raise ValueError(
                "With shuffle='circular', cv must not train on later rows. Use TimeSeriesSplit, or a number."
            )
        if (
            shuffle.kind != "circular"
            and shuffle.groups is not None
            and np.isin(shuffle.groups[test], shuffle.groups[train]).any()
        ):
            raise ValueError("With groups, cv must not train on a fold's own groups. Use GroupKFold, or a number.")


def follows(cv: Splitter, dataset: Dataset, shuffle: Shuffle) -> bool:
    """Whether a splitter's folds suit these rows. A generator is not tried, since that would use it up."""
    if not (hasattr(cv, "split") or isinstance(cv, list | tuple)):
        return False
    try:
        check_folds(splitter_folds(cv, dataset, seed=0), shuffle)
    except ValueError:
        return False
    return True


def scorable(split: Split, classes: Integers | None) -> Split:
    """Without the held-out rows of a class that the fit never sees. Their loss would swamp every difference."""
    if classes is None:
        return split
    is_known = np.isin(classes[split.test], classes[split.train])
    return Split(split.train, split.test[is_known]) if is_known.any() else split
