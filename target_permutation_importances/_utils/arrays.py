"""Names for what a value is. Where an array's shape matters, its field or docstring gives it."""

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
