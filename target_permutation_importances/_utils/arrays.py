"""Arrays, and names for what a value is. Where an array's shape matters, its field or docstring gives it."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]
Label: TypeAlias = Any  # A column's name, or its position in an array
Table: TypeAlias = Any  # A pandas frame, a two-dimensional array or a SciPy sparse matrix
UserData: TypeAlias = Any  # Anything that a user may pass as X or y, before it is checked


def aligned_zeros(size: int, dtype: type) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = size * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + n_bytes].view(dtype)
