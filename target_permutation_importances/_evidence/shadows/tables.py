"""Build the data that a user's model sees: columns and their shadows, in the user's container and dtypes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from ..._data.features import take_columns, take_rows
from ..._utils.arrays import Integers, Table


def mixed_positions(n_real: int, n_shadows: int, rng: np.random.Generator) -> Integers:
    """An order of [columns, shadows] that swaps each column with its own shadow at random.

    Boosters give ties to the earlier column. With the real half first, noise would beat its shadow.
    """
    order = np.arange(n_real + n_shadows)
    swapped = np.flatnonzero(rng.random(n_real) < 0.5)
    order[swapped], order[swapped + n_real] = swapped + n_real, swapped
    return order


def joint_shadows(X: Table, sources: Integers, order: Integers) -> Table:
    return take_rows(take_columns(X, sources), order)


def separate_shadows(X: Table, sources: Integers, orders: Iterable[Integers]) -> Table:
    pairs = zip(sources, orders, strict=True)
    if isinstance(X, pd.DataFrame):
        columns = [X.iloc[order, source].reset_index(drop=True) for source, order in pairs]
        return pd.concat(columns, axis=1, ignore_index=True)
    if sparse.issparse(X):
        by_column = X.tocsc()
        return sparse.hstack([by_column[:, [source]][order] for source, order in pairs], format="csc")
    return np.column_stack([X[order, source] for source, order in pairs])


def side_by_side(real: Table, shadows: Table, positions: Integers) -> Table:
    """Both sets of columns in one table, ordered by `positions`. A frame's columns get plain names.

    Those are safe with every model, and the same for a column whether it is real or a shadow.
    """
    if sparse.issparse(real):
        return sparse.hstack([real, shadows], format="csc")[:, positions].asformat(real.format)
    if not isinstance(real, pd.DataFrame):
        return np.concatenate([real, shadows], axis=1)[:, positions]
    both = pd.concat([part.reset_index(drop=True) for part in (real, shadows)], axis=1, ignore_index=True)
    return take_columns(both, positions).set_axis(plain_names(len(positions)), axis=1).set_axis(real.index)


def plain_names(n_columns: int) -> list[str]:
    return [f"column{position}" for position in range(n_columns)]
