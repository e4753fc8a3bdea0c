"""The methods as scikit-learn selectors. Only this module loads scikit-learn."""

import os
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import assert_all_finite, check_array, check_is_fitted

from .._data.encoded_target import Task
from .._data.features import as_features, pick_columns
from .._data.folds import Splitter
from .._data.frames import is_foreign_frame, is_frame, is_lazy, to_pandas
from .._data.shuffles import ShuffleKind
from .._data.units import Blocks
from .._methods.boruta import boruta
from .._methods.select import select
from .._methods.shortlist import shortlist
from .._methods.signals import signals
from .._models.estimators import walk
from .._models.scoring import Scoring
from .._models.types import Importance, Keywords, Model
from .._results.selection import Selection
from .._results.shortlist import Shortlist
from .._results.signals import Signals
from .._utils.arrays import Array, Booleans, Label, UserData
from .._utils.checks import check_count
from .._utils.private_apis import (
    SelectorTags,
    sklearn_check_against_fit,
    sklearn_checks_of_shape,
    sklearn_is_at_least,
    sklearn_output_setting,
)


class _Selector(SelectorTags, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    min_features: int
    _ADDED_SINCE_3_1_0: ClassVar[dict[str, Any]] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(self._ADDED_SINCE_3_1_0 | state)

    @abstractmethod
    def _choose(self, X: UserData, y: UserData, **options: Any) -> Booleans:
        """Run the method, store its result, and return which columns it keeps."""

    @property
    @abstractmethod
    def _result(self) -> Selection | Shortlist | Signals: ...

    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        groups: UserData = None,
        *,
        exposure: UserData = None,
        event: UserData = None,
        order: UserData = None,
    ) -> Self:
        """Choose the columns, and keep the result."""
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, exposure=exposure, event=event, order=order)

    def _fit(self, X: UserData, y: UserData, **per_row: UserData) -> Self:
        options = self.get_params(deep=False)
        min_features = check_count("min_features", options.pop("min_features"), least=0)
        if not _has_names(X):
            X = check_array(
                X if hasattr(X, "shape") else as_features(X).values, ensure_min_samples=2, **sklearn_checks_of_shape()
            )
        is_kept = self._choose(X, y, **per_row, **options)

        labels = self._result._context.labels
        self.n_features_in_ = len(labels)
        if _has_names(X) and all(isinstance(label, str) for label in labels):
            self.feature_names_in_ = np.array(labels, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._mask = _filled_up(is_kept, self._result, min_features)
        if not self._mask.any():
            warnings.warn(
                "No features were selected: none was shown to matter. Set min_features to keep the best anyway.",
                stacklevel=3,
            )
        return self

    def transform(self, X: UserData) -> UserData:
        """The kept columns: by name from a frame, else by position."""
        check_is_fitted(self)
        self._check_can_return(X)
        if not _has_names(X):
            X = sklearn_check_against_fit(self, X if hasattr(X, "shape") else as_features(X).values)
        kept = pick_columns(
            X, self._result._context.labels, self._result._context.is_named, self.get_support(indices=True)
        )
        if is_foreign_frame(kept) and self._output_container() == "pandas":
            return to_pandas(kept)  # scikit-learn's own conversion would lose the dtypes.
        return np.asarray(kept) if is_frame(kept) and self._output_container() == "default" else kept

    def fit_transform(self, X: UserData, y: UserData = None, **fit_params: Any) -> UserData:
        """`fit`, then `transform`."""
        self._check_can_return(X)
        return super().fit_transform(X, y, **fit_params)

    def _check_can_return(self, X: UserData) -> None:
        if is_lazy(X) and self._output_container() != "default":
            raise TypeError("A lazy table comes back lazy. Leave out set_output, and collect the result.")

    def _output_container(self) -> str:
        return sklearn_output_setting(self) or str(get_config()["transform_output"])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the kept columns. Those of a frame come back as given, whatever their type."""
        check_is_fitted(self)
        if input_features is None and self._result._context.is_named:
            return np.fromiter(self._result._context.labels, dtype=object)[self._mask]
        return np.asarray(super().get_feature_names_out(input_features))

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self._mask.copy()


class _TestingSelector(_Selector):
    _method: ClassVar[Callable[..., Selection]]

    def _choose(self, X: UserData, y: UserData, **options: Any) -> Booleans:
        keeps_tentative = options.pop("keep_tentative")
        self.selection_ = type(self)._method(X, y, **options)
        return self.selection_._is_kept(bool(keeps_tentative))

    @property
    def _result(self) -> Selection:
        return self.selection_


class ShadowSelector(_TestingSelector):
    """`select` as a scikit-learn selector. That function describes the other arguments.

    Args:
        keep_tentative: Keep the tentative columns as well as the accepted ones.
        min_features: Keep at least this many, in the order of the selection's table.

    Attributes:
        selection_: The `Selection`.

    Examples:
        >>> import pandas as pd
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 3)), columns=["a", "b", "c"])
        >>> ShadowSelector().fit(X, X["b"] > 0).get_feature_names_out().tolist()
        ['b']
    """

    _method = select
    _ADDED_SINCE_3_1_0: ClassVar[dict[str, Any]] = {"task": "auto", "given": None, "blocks": None}

    def __init__(
        self,
        model: Model | None = None,
        *,
        given: Iterable[Label] | None = None,
        blocks: Blocks | None = None,
        alpha: float = 0.05,
        fdr: float = 0.10,
        n_trials: int | None = None,
        task: Task = "auto",
        keep_tentative: bool = False,
        min_features: int = 0,
        fit_params: Keywords | None = None,
        importance: Importance | None = None,
        shuffle: ShuffleKind = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.model = model
        self.alpha = alpha
        self.fdr = fdr
        self.n_trials = n_trials
        self.given = given
        self.blocks = blocks
        self.task = task
        self.keep_tentative = keep_tentative
        self.min_features = min_features
        self.fit_params = fit_params
        self.importance = importance
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
        self.checkpoint = checkpoint


class BorutaSelector(_TestingSelector):
    """`boruta` as a scikit-learn selector, with `keep_tentative` and `min_features` as in `ShadowSelector`.

    Examples:
        >>> import pandas as pd
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 3)), columns=["a", "b", "c"])
        >>> BorutaSelector().fit(X, X["b"] > 0).get_feature_names_out().tolist()
        ['b']
    """

    _method = boruta

    def __init__(
        self,
        model: Model | None = None,
        *,
        alpha: float = 0.05,
        max_trials: int = 100,
        percentile: float = 100,
        keep_tentative: bool = False,
        min_features: int = 0,
        fit_params: Keywords | None = None,
        importance: Importance = "model",
        shuffle: ShuffleKind = "rows",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.model = model
        self.alpha = alpha
        self.max_trials = max_trials
        self.percentile = percentile
        self.keep_tentative = keep_tentative
        self.min_features = min_features
        self.fit_params = fit_params
        self.importance = importance
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
        self.checkpoint = checkpoint

    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None, groups: UserData = None) -> Self:  # type: ignore[override]
        """Choose the columns, and keep the result."""
        return self._fit(X, y, sample_weight=sample_weight, groups=groups)


class SignalSelector(_Selector):
    """`signals` as a scikit-learn selector. It keeps the likeliest column of each set, and the given ones.

    Args:
        min_features: Keep at least this many, in the order of the result's table.

    Attributes:
        signals_: The `Signals`.

    Examples:
        >>> import pandas as pd
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 3)), columns=["a", "b", "c"])
        >>> SignalSelector().fit(X.assign(copy=X["b"]), X["b"] + X["c"] > 0).get_feature_names_out().tolist()
        ['b', 'c']
    """

    def __init__(
        self,
        *,
        given: Iterable[Label] | None = None,
        blocks: Blocks | None = None,
        alpha: float = 0.05,
        task: Task = "auto",
        min_features: int = 0,
        shuffle: ShuffleKind = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.given = given
        self.blocks = blocks
        self.alpha = alpha
        self.task = task
        self.min_features = min_features
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _choose(self, X: UserData, y: UserData, **options: Any) -> Booleans:
        self.signals_ = signals(X, y, **options)
        return np.isin(np.arange(len(self.signals_._context.labels)), self.signals_._transformed)

    @property
    def _result(self) -> Signals:
        return self.signals_


class ShortlistSelector(_Selector):
    """`shortlist` as a scikit-learn selector. That function describes the other arguments.

    Args:
        min_features: Keep at least this many, in the order of the shortlist's table.

    Attributes:
        shortlist_: The `Shortlist`.

    Examples:
        >>> import pandas as pd
        >>> from sklearn.linear_model import LogisticRegression
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 3)), columns=["a", "b", "c"])
        >>> ShortlistSelector(LogisticRegression()).fit(X, X["b"] > 0).get_feature_names_out().tolist()
        ['b']
    """

    _ADDED_SINCE_3_1_0: ClassVar[dict[str, Any]] = {"task": "auto", "blocks": None}

    def __init__(
        self,
        model: Model | None = None,
        *,
        tolerance: float | None = None,
        max_features: int | None = None,
        min_features: int = 0,
        keep: Iterable[Label] = (),
        blocks: Blocks | None = None,
        task: Task = "auto",
        scoring: Scoring | None = None,
        cv: int | Splitter | None = None,
        fit_params: Keywords | None = None,
        shuffle: ShuffleKind = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.model = model
        self.tolerance = tolerance
        self.max_features = max_features
        self.min_features = min_features
        self.keep = keep
        self.blocks = blocks
        self.task = task
        self.scoring = scoring
        self.cv = cv
        self.fit_params = fit_params
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
        self.checkpoint = checkpoint

    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        groups: UserData = None,
        *,
        exposure: UserData = None,
        event: UserData = None,
        order: UserData = None,
        holdout: UserData = None,
    ) -> Self:
        """Choose the columns, and keep the result."""
        per_row = {"exposure": exposure, "event": event, "order": order, "holdout": holdout}
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, **per_row)

    def transform(self, X: UserData) -> UserData:
        """The kept columns: by name from a frame, else by position."""
        kept = super().transform(X)
        if self._refuses_gaps() and not _has_names(X):
            assert_all_finite(X if hasattr(X, "shape") else as_features(X).values, input_name="X")
        return kept

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self._refuses_gaps()
        return tags

    def _refuses_gaps(self) -> bool:
        """As in `RFE`, the model decides. The tags of a pipeline say no even if it has an imputer."""
        if not sklearn_is_at_least(1, 6) or not type(self.model).__module__.startswith("sklearn."):
            return False
        return len(list(walk(self.model))) == 1 and not cast(Any, self.model).__sklearn_tags__().input_tags.allow_nan

    def _choose(self, X: UserData, y: UserData, **options: Any) -> Booleans:
        if self.max_features is not None and self.min_features > self.max_features:
            raise ValueError(f"min_features is {self.min_features}, above max_features, {self.max_features}.")
        self.shortlist_ = shortlist(X, y, **options)
        return np.isin(np.arange(len(self.shortlist_._context.labels)), self.shortlist_._kept)

    @property
    def _result(self) -> Shortlist:
        return self.shortlist_


def _filled_up(is_kept: Booleans, result: Selection | Shortlist | Signals, fewest: int) -> Booleans:
    """With the next best columns, and the rest of their blocks, until there are so many."""
    is_kept, blocks = is_kept.copy(), result._blocks()
    for position in result._ranking():
        if is_kept.sum() >= fewest:
            break
        is_kept[position] = True
        is_kept |= [block is not None and block == blocks[position] for block in blocks]
    return is_kept


def _has_names(X: UserData) -> bool:
    return is_frame(X) or is_lazy(X)
