"""A lazy target or weight must be computed with its rows, since a second computation may order them otherwise."""

import sys

import pandas as pd

from ..._utils.arrays import Label, UserData
from ..frames import is_dask_frame, is_lazy
from ..named_columns import Arguments
from ..target import check_aligned


def with_lazy_arguments(arguments: Arguments) -> Arguments:
    """Each Dask argument that has the partitions of a Dask `X` becomes columns of it, and is given by their names."""
    for role in Arguments._fields[1:]:
        X, values = arguments.X, getattr(arguments, role)
        if is_lazy(values) and not is_dask_frame(values):
            raise TypeError(
                f"{role} is a lazy table, whose rows may come in another order than those of X. Keep it as a column of "
                "X, and pass that column's name."
            )
        if not is_dask_frame(X):
            continue
        if not isinstance(values, sys.modules["dask.dataframe"].Series) and not is_dask_frame(values):
            continue
        if values.divisions == X.divisions:
            frame = values if values.ndim == 2 else values.to_frame(role if values.name is None else values.name)
            names = [f"{name} ({role})" if name in X.columns else str(name) for name in frame.columns]
            empty = _beside(X._meta, frame._meta, role, names)
            joined = X.map_partitions(_beside, frame, role, names, meta=empty, align_dataframes=False)
            arguments = arguments._replace(X=joined, **{role: names if len(names) > 1 else names[0]})
    return arguments


def _beside(rows: pd.DataFrame, values: UserData, role: str, names: list[Label]) -> pd.DataFrame:
    if len(rows) != len(values):
        raise ValueError(f"The partitions of X and of {role} differ in length. Take both from one frame.")
    check_aligned(role, rows.index, values.index)
    return rows.assign(**{name: values.iloc[:, place].array for place, name in enumerate(names)})
