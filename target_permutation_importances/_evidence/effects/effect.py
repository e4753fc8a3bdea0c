"""What a result keeps of each column's effect, and the estimates that follow from it. No row is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..._data.readable_bins import Bins
from ..._data.text.forms import Form
from ..._utils.arrays import Floats, Label

Z = 1.959964  # For 95%
_FEWEST_ROWS_FOR_OWN_SPREAD = 5
_TINY = 1e-300


class Scale(NamedTuple):
    """One dimension of the target, and what a bin's mean is."""

    kind: str  # "mean", "share", "rate" or "ratio"
    output: int  # Which column of y
    level: str | None  # The class, of a share
    name: Label  # What the frame calls it
    centre: float  # Taken off a number before it is summed, so that its squares stay exact
    is_whole: bool = False  # Events are whole numbers, whose variance is at least Poisson's.
    unit: str = "number"  # Of a mean. A "date" or a "duration" counts in seconds.
    zone: str | None = None


class Estimates(NamedTuple):
    """For each bin. NaN where it is empty."""

    mean: Floats
    low: Floats
    high: Floats
    effect: Floats  # In log odds, in log rate, or in the target's units
    covariance: Floats  # Of the effects
    precision: Floats  # About 1 / their variance, but without a look at the bin's own target


@dataclass(frozen=True, kw_only=True)
class Effect:
    """The sums of one column's bins, or of a pair's cells. A row's mass is its weight x its exposure or hazard."""

    positions: list[int]
    bins: list[Bins]
    sizes: Floats  # (rows, weight, mass, mass², weight x mass) x bins
    sums: Floats  # Dimensions x (observed, observed², observed x mass) x bins
    # After given columns: dimensions x bins of each bin's distance from the overall mean, and their covariances
    shifts: Floats | None = None
    covariances: Floats | None = None

    @property
    def rows(self) -> Floats:
        return np.asarray(self.sizes[0])

    @property
    def weight(self) -> Floats:
        return np.asarray(self.sizes[1])

    def overall(self, dimension: int, scale: Scale) -> float:
        return float(self.sums[dimension, 0].sum() / self.sizes[2].sum() + scale.centre)

    def estimates(self, dimension: int, scale: Scale) -> Estimates:
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.shifts is not None and self.covariances is not None:
                own = _adjusted(
                    scale, self.overall(dimension, scale), self.shifts[dimension], self.covariances[dimension]
                )
            else:
                own = {"mean": _means, "share": _shares}.get(scale.kind, _rates)(
                    scale, self.sizes, self.sums[dimension]
                )
        is_filled = self.sizes[2] > 0
        covariance = np.where(np.outer(is_filled, is_filled), own.covariance, 0)
        mean, low, high, effect = (np.where(is_filled, values, np.nan) for values in own[:4])
        return Estimates(mean, low, high, effect, covariance, np.where(is_filled, own.precision, 0))

    def evidence_weights(self, scale: Scale) -> tuple[Floats, float]:
        """Each bin's log of its share of non-events over that of events, and the information value."""
        is_filled = self.rows > 0
        events = (self.estimates(0, scale).mean * self.weight)[is_filled]
        counts = np.array([self.weight[is_filled] - events, events])
        totals = np.maximum(counts.sum(axis=1, keepdims=True), _TINY)
        half_a_row = self.weight.sum() / self.rows.sum() / 2
        shares = (counts + half_a_row * (counts < 1e-9 * half_a_row).any(axis=0)) / totals
        woe = np.full(len(is_filled), np.nan)
        woe[is_filled] = np.log(shares[0] / shares[1])
        return woe, float((shares[0] - shares[1]) @ woe[is_filled])


@dataclass(frozen=True, kw_only=True)
class Effects:
    scales: list[Scale]
    of_columns: dict[int, Effect]  # By position in X
    of_pairs: dict[int, Effect]  # For the columns that were found with a partner
    given: list[int]
    is_binary: bool
    # What `check` needs to read later rows as these were read. Results of earlier releases lack it.
    outputs: list[Label] = field(default_factory=list)  # Their names
    classes: dict[int, list[str]] = field(default_factory=dict)  # By output: the common ones, or all in their order
    forms: dict[int | str, Form] = field(default_factory=dict)  # By the column's position, or the argument's name
    holds_others_fixed: bool = False  # Each is adjusted for the other columns that have effects.

    @classmethod
    def of(cls, scales: list[Scale], singles: list[Effect], pairs: list[Effect], *, given: Sequence[int]) -> "Effects":
        return cls(
            scales=scales,
            of_columns={effect.positions[0]: effect for effect in singles},
            of_pairs={effect.positions[0]: effect for effect in pairs},
            given=list(given),
            is_binary=len(scales) == 1 and scales[0].kind == "share",
        )

    def to_state(self) -> dict[str, Any]:
        def plain(effects: dict[int, Effect]) -> list[dict[str, Any]]:
            return [vars(own) | {"bins": [vars(bins) for bins in own.bins]} for own in effects.values()]

        parts = {"of_columns": plain(self.of_columns), "of_pairs": plain(self.of_pairs)}
        forms = {key: tuple(form) for key, form in self.forms.items()}
        return vars(self) | parts | {"scales": [tuple(scale) for scale in self.scales], "forms": forms}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Effects":
        def built(plain: list[dict[str, Any]]) -> dict[int, Effect]:
            effects = (replace(Effect(**own), bins=[Bins(**bins) for bins in own["bins"]]) for own in plain)
            return {effect.positions[0]: effect for effect in effects}

        return replace(
            cls(**state),
            scales=[Scale(*scale) for scale in state["scales"]],
            of_columns=built(state["of_columns"]),
            of_pairs=built(state["of_pairs"]),
            forms={key: Form(*form) for key, form in state.get("forms", {}).items()},
        )


def _scatter(sizes: Floats, sums: Floats) -> Floats:
    """The sum of each row's squared distance from its bin's fit: the sandwich's variance of the observed sum."""
    mean = sums[0] / sizes[2]
    return np.asarray(np.nan_to_num(np.maximum(sums[1] - 2 * mean * sums[2] + mean * mean * sizes[3], 0)))


def _means(scale: Scale, sizes: Floats, sums: Floats) -> Estimates:
    """Student's interval. A bin of very few rows borrows the others' spread."""
    mass, n_rows = sizes[2], sizes[2] ** 2 / sizes[3]
    scatter, has_own = _scatter(sizes, sums), n_rows >= _FEWEST_ROWS_FOR_OWN_SPREAD
    n_free = max(np.nansum(n_rows - 1), 1)
    pooled = scatter.sum() / sizes[3].sum() * np.nansum(n_rows) / n_free
    pooled = max(pooled, 1e-12 * sums[1].sum() / sizes[3].sum(), _TINY)
    variance = np.where(has_own, scatter / mass**2 * n_rows / (n_rows - 1), pooled / n_rows)
    half = special.stdtrit(np.where(has_own, n_rows - 1, n_free), 0.975) * np.sqrt(variance)
    effect = sums[0] / mass
    mean = effect + scale.centre
    return Estimates(mean, mean - half, mean + half, effect, np.diag(variance), n_rows / pooled)


def _shares(scale: Scale, sizes: Floats, sums: Floats) -> Estimates:
    """Wilson's (1927) interval, and the log odds with half a row added on each side."""
    share, n_rows = np.clip(sums[0] / sizes[2], 0, 1), sizes[2] ** 2 / sizes[3]
    # Weights that follow the class make a share less certain than their spread alone would.
    by_scatter = share * (1 - share) * sizes[2] ** 2 / _scatter(sizes, sums)
    n_rows = np.where((share > 1e-9) & (share < 1 - 1e-9), by_scatter, n_rows)
    middle = (share + Z**2 / (2 * n_rows)) / (1 + Z**2 / n_rows)
    half = Z * np.sqrt(share * (1 - share) / n_rows + Z**2 / (4 * n_rows**2)) / (1 + Z**2 / n_rows)
    events, others, overall = share * n_rows + 0.5, (1 - share) * n_rows + 0.5, sums[0].sum() / sizes[2].sum()
    low, high = np.clip(middle - half, 0, share), np.clip(middle + half, share, 1)
    return Estimates(
        share, low, high, np.log(events / others), np.diag(1 / events + 1 / others), n_rows * overall * (1 - overall)
    )


def _rates(scale: Scale, sizes: Floats, sums: Floats) -> Estimates:
    """The score interval of a Poisson count, in units of the bin's dispersion."""
    observed, mass, scatter = sums[0], sizes[2], _scatter(sizes, sums)
    of_poisson, pooled = sizes[4] / mass, scatter.sum() / max(observed.sum(), _TINY)
    if scale.kind == "ratio":  # The expected events add up to the observed ones.
        dispersion = usual = of_poisson * np.maximum(1 - mass / mass.sum(), 1e-3)
    else:
        usual = np.maximum(pooled, of_poisson * scale.is_whole)
        has_own = observed > _FEWEST_ROWS_FOR_OWN_SPREAD * usual
        dispersion = np.maximum(
            np.where(has_own, scatter / observed, usual), np.maximum(of_poisson * scale.is_whole, _TINY)
        )
    events, unit = observed / dispersion, dispersion / mass
    middle, half = events + Z**2 / 2, Z * np.sqrt(events + Z**2 / 4)
    precision = mass * observed.sum() / mass.sum() / usual
    log_rate, variance = np.log((events + 0.5) * unit), 1 / (events + 0.5)
    low = np.clip((middle - half) * unit, 0, observed / mass)
    return Estimates(observed / mass, low, (middle + half) * unit, log_rate, np.diag(variance), precision)


def _adjusted(scale: Scale, overall: float, shifts: Floats, covariance: Floats) -> Estimates:
    """A rate's shifts are shares of the overall rate."""
    unit = overall if scale.kind in ("rate", "ratio") else 1
    mean, covariance = overall + unit * shifts, covariance * unit**2
    half = Z * np.sqrt(np.diag(covariance))
    effect, slopes, usual_slope, least, most = mean, np.ones(len(mean)), 1.0, -np.inf, np.inf
    if scale.kind == "share":
        inside = np.clip(mean, overall / 20, 1 - (1 - overall) / 20)
        effect, slopes, least, most = special.logit(inside), 1 / (inside * (1 - inside)), 0, 1
        usual_slope = 1 / max(overall * (1 - overall), _TINY)
    elif scale.kind != "mean":
        inside = np.maximum(mean, overall / 20)
        effect, slopes, usual_slope, least = np.log(inside), 1 / inside, 1 / max(overall, _TINY), 0
    mean, low, high = np.clip([mean, mean - half, mean + half], least, most)
    precision = 1 / np.maximum(np.diag(covariance) * usual_slope**2, 1e-30)
    return Estimates(mean, low, high, effect, covariance * np.outer(slopes, slopes), precision)
