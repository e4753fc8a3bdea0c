"""One pass over all rows: what the fit so far leaves, summed for every term. And some rows, for the cross products.

The sums are exact. The cross products only say how alike the terms are, so in a large table a sample gives them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._data.fine_codes import FINE_BINS
from ..._data.sharded.shards import Shard, Shards
from ..._utils.arrays import Floats, Integers
from ..given.terms import Rows, Term
from ..scan.residuals import Predictor
from ..scan.sums import Sheet
from ..scan.targets import Errors
from .candidates import Candidate, CodesByColumn, Curve
from .joint import JointTerms

_TAMED_SHARE = 0.05  # On each side


class LazyCodes(dict[int, Integers]):
    """Each column's codes in some rows, worked out when they are first asked for."""

    def __init__(self, coders: Mapping[int, Term], rows: Rows) -> None:
        self._coders, self._rows = coders, rows

    def __missing__(self, position: int) -> Integers:
        self[position] = self._coders[position](self._rows)
        return self[position]


@dataclass(frozen=True, kw_only=True)
class Model:
    """The fit so far. Slopes are terms x dimensions."""

    offset: Predictor | None  # The fit of the given columns alone
    base: list[Term]  # Their terms, or a constant
    base_slopes: Floats
    coders: Mapping[int, Term] = field(default_factory=dict)
    curves: dict[int, Curve] = field(default_factory=dict)  # By the candidate's key
    joints: list[JointTerms] = field(default_factory=list)  # One or none
    joint_slopes: Floats | None = None

    def predict(self, shard: Shard) -> list[Floats]:
        rows = Rows(shard)
        codes, fitted = LazyCodes(self.coders, rows), self.base_slopes.T @ rows.evaluate(self.base)
        if self.offset is not None:
            fitted += np.vstack(self.offset(shard))
        for curve in self.curves.values():
            fitted += curve(codes)
        if self.joint_slopes is not None:
            fitted += self.joint_slopes.T @ self.joints[0](codes)
        return list(fitted.astype(np.float32)[:, np.newaxis])


class Limits(NamedTuple):
    """Of an error for each unit of weight."""

    low: float
    high: float
    mean: float  # Of the clipped errors

    @classmethod
    def of(cls, errors: Errors) -> "Limits":
        per_weight = errors.values[0] / np.maximum(errors.weights, 1e-30)
        low, high = np.quantile(per_weight, [_TAMED_SHARE, 1 - _TAMED_SHARE]).tolist()
        return cls(low, high, float(np.average(per_weight.clip(low, high), weights=errors.weights)))


class Drawn(NamedTuple):
    """Some rows."""

    codes: Integers  # The pool's columns x rows
    base: Floats  # Terms x rows
    errors: Floats  # Dimensions x rows, with their weights
    weights: Floats
    chances: Floats  # With which each was drawn


class Summed(NamedTuple):
    """Sums of the errors are terms x dimensions."""

    masses: Floats  # The pool's columns x codes
    by_code: Floats  # The same x dimensions
    of_pairs: list[Floats]
    of_base: Floats
    of_joints: list[Floats]
    squares: Floats  # Dimensions x dimensions
    mass: float
    drawn: Drawn


@dataclass(frozen=True, kw_only=True)
class Pass:
    coders: Mapping[int, Term]  # Of the pool
    base: list[Term]
    pairs: list[Candidate]
    joints: list[JointTerms]
    limits: Limits | None
    rate: float  # At which ordinary rows are drawn
    mean_weight: float
    rare: Mapping[int, Floats]  # By column and code: how many times as often a row is drawn
    seed: int

    def __call__(self, shards: Shards[Shard], errors: Shards[list[Errors]], activity: str) -> Summed:
        by_code, pairs, base, joint, squares, mass, parts = shards.total(self._of_shard, errors, activity=activity)
        drawn = Drawn(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
        return Summed(by_code[0], np.moveaxis(by_code[1:], 0, 2), pairs, base, joint, squares, mass, drawn)

    def _of_shard(self, shard: Shard, errors: list[Errors]) -> list[Any]:
        rows, weights = Rows(shard), errors[0].weights
        values = np.vstack([own.values for own in errors])
        if self.limits is not None:
            values = np.clip(values, self.limits.low * weights, self.limits.high * weights) - self.limits.mean * weights
        stacked = np.array([coder(rows) for coder in self.coders.values()], np.uint8)
        codes, base = dict(zip(self.coders, stacked, strict=True)), rows.evaluate(self.base)
        by_code = Sheet.of_codes(stacked, FINE_BINS).sum_by_bin([weights, *values])

        precise = values.T.astype(np.float64)
        of_pairs = [_terms_of(pair, codes, shard.n_rows) @ precise for pair in self.pairs]
        of_joint = [(joint(codes) @ values.T).astype(np.float64) for joint in self.joints]
        drawn, chances = self._draw(codes, weights)
        some = Drawn(stacked[:, drawn], base[:, drawn], values[:, drawn], weights[drawn], chances)
        return [by_code, of_pairs, base @ precise, of_joint, precise.T @ precise, weights.sum(dtype=float), (some,)]

    def _draw(self, codes: CodesByColumn, weights: Floats) -> tuple[Integers | slice, Floats]:
        """Heavy rows and those with a rare value come more often, since a few of them can carry a term."""
        if self.rate >= 1:
            return slice(None), np.ones(len(weights))
        boosts = np.ones(len(weights), np.float32)
        for position, of_code in self.rare.items():
            np.maximum(boosts, of_code[codes[position]], out=boosts)
        chances = np.minimum(self.rate * boosts * (1 + weights / self.mean_weight) / 2, 1)
        rows = np.flatnonzero(np.random.default_rng(self.seed).random(len(weights)) < chances)
        return rows, chances[rows].astype(np.float64)


def _terms_of(candidate: Candidate, codes: CodesByColumn, n_rows: int) -> Floats:
    terms = np.empty((candidate.n_terms, n_rows))
    candidate.fill(terms, codes)
    return terms


def masses_of(shards: Shards[Shard], errors: Shards[list[Errors]], coders: Mapping[int, Term]) -> Floats:
    """Columns x codes."""
    return shards.total(partial(_masses, list(coders.values())), errors)


def _masses(coders: list[Term], shard: Shard, errors: list[Errors]) -> Floats:
    codes = np.array([coder(Rows(shard)) for coder in coders], np.uint8)
    return np.asarray(Sheet.of_codes(codes, FINE_BINS).sum_by_bin([errors[0].weights])[0])
