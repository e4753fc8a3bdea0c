"""The types in the signatures of `compute` and `generic_compute`."""

from typing import Annotated, Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from beartype.vale import Is
from scipy import sparse

__all__ = [
    "ModelBuilderType",
    "ModelFitParamsBuilderType",
    "ModelFitterType",
    "ModelImportanceGetter",
    "PermutationImportanceCalculatorType",
    "PositiveInt",
    "XBuilderType",
    "XType",
    "YBuilderType",
    "YType",
]

_Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


@runtime_checkable
class _PolarsFrame(Protocol):
    def get_columns(self) -> Any: ...


@runtime_checkable
class _ArrowTable(Protocol):
    def to_batches(self) -> Any: ...


@runtime_checkable
class _ArrayLike(Protocol):
    def __array__(self) -> Any: ...


XType: TypeAlias = (
    _Array | pd.DataFrame | sparse.spmatrix | sparse.sparray | _PolarsFrame | _ArrowTable | list[Any] | tuple[Any, ...]
)
YType: TypeAlias = _Array | pd.Series | _ArrayLike | list[Any] | tuple[Any, ...]
PositiveInt: TypeAlias = Annotated[int | np.integer[Any], Is[lambda count: bool(count > 0)]]


@runtime_checkable
class XBuilderType(Protocol):
    """Gives a run its features."""

    def __call__(self, is_random_run: bool, run_idx: int) -> XType: ...


@runtime_checkable
class YBuilderType(Protocol):
    """Gives a run its target, shuffled if the run is a random one."""

    def __call__(self, is_random_run: bool, run_idx: int) -> YType: ...


@runtime_checkable
class ModelBuilderType(Protocol):
    """Gives a run a new, unfitted model."""

    def __call__(self, is_random_run: bool, run_idx: int) -> Any: ...


@runtime_checkable
class ModelFitterType(Protocol):
    """Fits a model and returns the fitted thing, which may be a new object."""

    def __call__(self, model: Any, X: XType, y: YType) -> Any: ...


@runtime_checkable
class ModelImportanceGetter(Protocol):
    """Reads a fitted model into a frame with the columns `feature` and `importance`."""

    def __call__(self, model: Any, X: XType, y: YType) -> pd.DataFrame: ...


@runtime_checkable
class ModelFitParamsBuilderType(Protocol):
    """Gives the keywords of `fit` for a run's column names, which are `None` for an array."""

    def __call__(self, feature_columns: list[Any] | None) -> dict[str, Any]: ...


@runtime_checkable
class PermutationImportanceCalculatorType(Protocol):
    """Turns the frames of the actual runs and of the random runs into one table."""

    def __call__(
        self, actual_importance_dfs: list[pd.DataFrame], random_importance_dfs: list[pd.DataFrame]
    ) -> pd.DataFrame: ...
