"""Steps and kinks that a column's smooth curves miss. More of them show as the rows grow."""

import numpy as np

from ..._utils.arrays import Floats
from .candidates import Column

_MOST_DETAILS, _MOST_AT_ONCE = 24, 6
_CLEAR = 22  # The chi-squared of a detail, which is the best of some hundreds
_MEDIAN_OF_A_SQUARE = 0.455  # Of a normal value
_ROWS_ON_A_SIDE = 5


def find_details(column: Column, sums: Floats, masses: Floats, *, noise: float, n_rows: int) -> Floats:
    """Details x codes, from codes x dimensions of the errors' sums."""
    codes = np.flatnonzero((masses > 0) & (column.shares > 0))
    found = np.empty((0, len(masses)))
    if column.ranks is None or len(codes) <= len(column.curves) - column.n_details:
        return found
    roots, is_valued = np.sqrt(masses[codes]), ~np.isnan(column.ranks[codes])
    left = sums[codes] / roots[:, np.newaxis]
    shares = column.shares[codes].cumsum()
    has_room = np.minimum(shares, 1 - shares) * n_rows >= _ROWS_ON_A_SIDE
    lines = np.array([np.ones(len(codes)), np.nan_to_num(column.ranks[codes]), column.values[codes]]) * is_valued
    basis = _orthonormal(np.vstack([np.ones(len(codes)), column.curves[:, codes]]) * roots)
    while len(found) < min(_MOST_AT_ONCE, _MOST_DETAILS - column.n_details):
        left -= basis.T @ (basis @ left)
        if len(codes) > 4 * len(basis):  # Codes that all scatter more than the noise would make them show no detail.
            noise = max(noise, float(np.median(np.square(left))) / _MEDIAN_OF_A_SQUARE)
        gains = _gains(lines, roots, basis, left) * has_room * is_valued
        kind, knot = np.unravel_index(gains.argmax(), gains.shape)
        if gains[kind, knot] < noise * (_CLEAR + 2 * (left.shape[1] - 1)):
            break
        detail = np.zeros(len(masses))
        detail[codes[knot + 1 :]] = lines[kind, knot + 1 :] - lines[kind, knot] * (kind > 0)
        found, basis = np.vstack([found, detail]), _orthonormal(np.vstack([basis, detail[codes] * roots]))
    return found


def _gains(lines: Floats, roots: Floats, basis: Floats, left: Floats) -> Floats:
    """Kinds x knots: what a step after that code would explain, or a kink in the ranks or in the values."""
    knots = lines * np.array([[0], [1], [1]])

    def after(values: Floats) -> Floats:
        return np.asarray(values.sum(axis=-1, keepdims=True) - values.cumsum(axis=-1))

    series = (np.vstack([basis, left.T]) * roots)[:, np.newaxis]
    products = np.square(after(series * lines) - knots * after(series))
    sizes = after(roots**2 * lines**2) - 2 * knots * after(roots**2 * lines) + knots**2 * after(roots**2)
    unexplained = np.maximum(sizes - products[: len(basis)].sum(axis=0), 1e-7 * np.abs(sizes) + 1e-9 * roots @ roots)
    return np.asarray(products[len(basis) :].sum(axis=0) / unexplained)


def _orthonormal(series: Floats) -> Floats:
    series = series / np.maximum(np.linalg.norm(series, axis=1, keepdims=True), 1e-300)
    sizes, directions = np.linalg.eigh(series @ series.T)
    is_kept = sizes > 1e-10
    return np.asarray((directions[:, is_kept] / np.sqrt(sizes[is_kept])).T @ series)
