"""Column labels of any type."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


def label_index(labels: Sequence[Any]) -> pd.Index:
    """An index of labels exactly as given: tuples stay tuples, and 1 beside 2.5 stays an integer."""
    if set(map(type, labels)) in ({str}, {int}):
        return pd.Index(labels)
    return pd.Index(np.fromiter(labels, dtype=object, count=len(labels)), dtype=object, tupleize_cols=False)
