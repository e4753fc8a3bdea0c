"""What the signals do together: products of their effects, and bends in their sum, as a link function makes.

A sum of single effects misses these, and a column that mixes the signals would be taken for one more.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils.arrays import Floats
from .candidates import CodesByColumn, Curve

_MOST_FACTORS, _MOST_SQUARED, _MOST_BENT_DIMENSIONS = 8, 3, 3
_WIDEST = 4  # Deviations of the sum, beyond which a bend goes on flat
_STEP = 0.01


def _bends(sums: Floats) -> list[Floats]:
    clipped = np.clip(sums, -_WIDEST, _WIDEST)
    squares = clipped * clipped
    return [squares, squares * clipped, np.tanh(clipped), np.tanh(2 * clipped)]


@dataclass(frozen=True, kw_only=True, eq=False)
class JointTerms:
    """They hold no effect of one signal alone, so that they cannot stand in for it."""

    curves: list[Curve]  # Their sum has variance 1 in each dimension.
    factors: Floats  # The strongest curves x dimensions, which mix each to one dimension of variance 1
    mean_slopes: Floats  # Dimensions x bends x curves

    @classmethod
    def of(cls, curves: list[Curve], codes: CodesByColumn) -> Self:
        """From at least two curves, the strongest first, and the codes of some rows."""
        values = np.array([curve(codes) for curve in curves])
        total = values.sum(axis=0)
        sizes, directions = np.linalg.eigh(np.atleast_2d(np.cov(total)))
        leading = np.flatnonzero(sizes > 1e-6 * sizes.max())[::-1]
        mixing = directions[:, leading] / np.sqrt(sizes[leading])
        values = np.einsum("cdr,de->cer", values, mixing)

        factors = []
        for own in values[:_MOST_FACTORS]:
            own_sizes, own_directions = np.linalg.eigh(own @ own.T / own.shape[1])
            factors.append(own_directions[:, -1] / np.sqrt(max(own_sizes[-1], 1e-30)))
        some = values[:, :_MOST_BENT_DIMENSIONS, :: values.shape[2] // 500 + 1]
        some = np.concatenate([some.sum(axis=0, keepdims=True), some])
        slopes = np.subtract(_bends(some + _STEP), _bends(some - _STEP)).mean(axis=3).transpose(2, 0, 1) / (2 * _STEP)
        return cls(
            curves=[curve.mixed(mixing) for curve in curves],
            factors=np.array(factors),
            mean_slopes=slopes[:, :, :1] - slopes[:, :, 1:],
        )

    @property
    def positions(self) -> list[int]:
        return [position for curve in self.curves for piece, _ in curve.parts for position in piece.positions]

    def __call__(self, codes: CodesByColumn) -> Floats:
        """Terms x rows."""
        values = np.array([curve(codes) for curve in self.curves], np.float32)
        factors = np.einsum("cd,cdr->cr", self.factors.astype(np.float32), values[: len(self.factors)])
        terms = [first * second for first, second in itertools.combinations(factors, 2)]
        squares = np.square(np.clip(factors[:_MOST_SQUARED], -_WIDEST, _WIDEST)) - 1
        terms += [squares[first] * factors[second] for first, second in itertools.permutations(range(len(squares)), 2)]
        for dimension, slopes in enumerate(self.mean_slopes.astype(np.float32)):
            own = values[:, dimension]
            bends = _bends(own.sum(axis=0)) - slopes @ own
            for alone in own:
                for bend, of_alone in zip(bends, _bends(alone), strict=True):
                    bend -= of_alone
            terms += list(bends)
        return np.array(terms)
