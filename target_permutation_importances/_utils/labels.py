"""Column labels of any type."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # pandas' text dtype cannot hold one.


def label_index(labels: Sequence[Any]) -> pd.Index:
    """An index of labels exactly as given: tuples stay tuples, and 1 beside 2.5 stays an integer."""
    types = set(map(type, labels))
    if types == {int} or (types == {str} and not _LONE_SURROGATE.search("".join(labels))):
        return pd.Index(labels)
    return pd.Index(np.fromiter(labels, dtype=object, count=len(labels)), dtype=object, tupleize_cols=False)
