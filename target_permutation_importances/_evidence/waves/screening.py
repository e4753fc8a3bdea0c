"""Deviates from sums by bin, which cost far less than a column's waves."""

import numpy as np
from scipy import special

from ..._data.given import ColumnReader
from ..._utils.arrays import Booleans, Floats
from .deviates import as_normal
from .shapes import PRIOR_OF_ALL_LEVELS, Shapes
from .transform import Waves
from .whitening import Whitened

_FEW_DRAWS, _MANY_DRAWS, _MANY_COLUMNS = 7, 23, 200
_LEVEL = 0.05
_SHARE_OF_THE_BAR = 0.72  # A few draws may overstate a deviation by about so much.


def plain_deviates(shapes: Shapes, per_row: Floats, weights: Floats) -> Floats:
    """Columns x shapes, as if the rows were independent."""
    errors = (per_row - np.average(per_row, weights=weights)) * weights
    sums, squares = shapes.sheet.sum_by_bin([errors, errors * errors])
    observed = np.einsum("cb,csb->cs", squares, np.square(shapes.tables))
    variances = np.maximum(observed, np.maximum(squares.sum(axis=1, keepdims=True), 1e-30))
    return np.asarray(np.einsum("cb,csb->cs", sums, shapes.tables) / np.sqrt(variances))


def _with_random_signs(waves: Waves, values: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
    """Rows of these waves as they are, and then of so many draws."""
    bits = np.unpackbits(np.frombuffer(rng.bytes(n_draws * (len(values) // 8 + 1)), np.uint8))
    signs = 2 * bits.view(np.int8).reshape(n_draws, -1)[:, : len(values)] - 1
    return np.vstack([waves.merge(own[np.newaxis]) for own in (values, *(values * own for own in signs))])


class Screen:
    """In a large table, only the shapes that a few null draws cannot rule out are split into waves."""

    def __init__(self, whitened: Whitened, n_columns: int, rng: np.random.Generator) -> None:
        self._n_draws = _FEW_DRAWS if n_columns <= _MANY_COLUMNS else _MANY_DRAWS
        self._rows = _with_random_signs(whitened.waves, whitened.values * whitened.gains, self._n_draws, rng)
        self._level = _LEVEL / n_columns

    def __call__(self, shapes: Shapes, read: ColumnReader | None) -> tuple[Floats, Booleans]:
        """Columns x shapes of rough deviates, and which of them might be accepted."""
        real, *draws = shapes.sums(self._rows, read)
        variances = np.maximum(np.mean(np.square(draws), axis=0), 1e-30)
        t = real / np.sqrt(variances)
        bars = -special.ndtri(self._level * np.exp(shapes.log_priors) / 2)
        is_hopeful = np.abs(t) > _SHARE_OF_THE_BAR * bars
        if shapes.has_order:  # A trend shows in every step too.
            is_step, sizes = shapes.names == "step", np.abs(t) * shapes.is_used
            is_passed_over = is_step & (sizes < sizes.max(axis=1, keepdims=True)) & is_hopeful
            is_hopeful, t = is_hopeful & ~is_passed_over, t * ~is_passed_over
        else:
            n_levels = shapes.is_used.sum(axis=1)
            bars = special.chdtri(n_levels, self._level * PRIOR_OF_ALL_LEVELS) / n_levels
            ratios = np.square(real).sum(axis=1) / variances.sum(axis=1)
            is_hopeful |= (ratios > _SHARE_OF_THE_BAR * bars)[:, np.newaxis] & shapes.is_used
        return as_normal(t, self._n_draws), is_hopeful
