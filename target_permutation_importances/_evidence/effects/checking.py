"""The stored effects against later rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._data.dataset import Dataset, make_dataset
from ..._data.encoded_target import Output, split_outputs
from ..._data.events import is_records, split_records
from ..._data.features import as_features, column_of, pick_columns
from ..._data.frames import collected, column_names, is_lazy
from ..._data.named_columns import Arguments, names_in, take_named_columns
from ..._data.readable_bins import level_name
from ..._data.shuffles import Shuffle
from ..._data.target import as_weights
from ..._stats.persistence import project, share_kept, stability_index, verdict
from ..._utils.arrays import Floats, Integers, Label, Table
from ..conditional.adjustment import adjust
from ..scan.question import pose_question
from .effect import Effect, Effects, Scale
from .summing import Summer, dimensions_of


class Finding(NamedTuple):
    """An accepted column, and how narrowly."""

    position: int
    score: float
    threshold: float
    has_effect: bool  # An interaction without a partner has none to check.


def check(
    effects: Effects, findings: list[Finding], arguments: Arguments, labels: list[Label], is_named: bool
) -> pd.DataFrame:
    """A row for each finding."""
    pairs = [effects.of_pairs[own.position] for own in findings if own.position in effects.of_pairs]
    needed = {own.position for own in findings}
    if arguments.y is not None:
        needed |= {*effects.given, *(pair.positions[1] for pair in pairs)}
    has_target = arguments.y is not None
    columns = ["psi", *["effect_kept", "low", "high", "verdict"] * has_target]
    if not findings:
        return pd.DataFrame(columns=columns)
    positions = sorted(needed)
    arguments = _picked(_checked_events(arguments, effects.scales[0]), labels, is_named, positions)

    summer = None
    if has_target:
        dataset = make_dataset(**arguments._asdict()).without_weightless_rows()[0]
        X, weights = dataset.features.values, dataset.weights
        summer = _summer(dataset, effects, [positions.index(own) for own in effects.given])
    else:
        features = as_features(arguments.X)
        X, weights = features.values, as_weights(arguments.sample_weight, features)

    rows = []
    for finding in findings:
        old = effects.of_columns[finding.position]
        codes = _codes(old, X, positions)
        row: list[object] = [
            stability_index(old.weight, np.bincount(codes, weights, len(old.rows)), old.rows.sum(), len(codes))
        ]
        if summer is not None:
            old = effects.of_pairs.get(finding.position, old)
            new = summer.of_codes(old.positions, old.bins, _codes(old, X, positions) if len(old.bins) > 1 else codes)
            kept = _share_kept(old, new, effects.scales, finding) if finding.has_effect else (np.nan,) * 3
            row += [*kept, verdict(*kept)]
        rows.append(row)
    return pd.DataFrame(rows, columns=columns)


def _checked_events(arguments: Arguments, scale: Scale) -> Arguments:
    if arguments.y is None:
        return arguments._replace(exposure=None, event=None)
    if is_records(arguments.y):
        time, flag = split_records(arguments.y)
        arguments = arguments._replace(y=time, event=flag)
    for name, kind in (("exposure", "rate"), ("event", "ratio")):
        if (getattr(arguments, name) is None) == (scale.kind == kind):
            how = ("with", "Pass it for the new rows too") if scale.kind == kind else ("without", "Leave it out")
            raise ValueError(f"This selection was made {how[0]} {name}. {how[1]}.")
    return arguments


def _picked(arguments: Arguments, labels: list[Label], is_named: bool, positions: list[int]) -> Arguments:
    """With only the columns that are needed, in memory."""
    if is_lazy(arguments.X):
        present = column_names(arguments.X)
        named = [name for role in Arguments._fields[1:] for name in names_in(role, getattr(arguments, role), present)]
        wanted = list(dict.fromkeys([*(labels[position] for position in positions), *named]))
        arguments = arguments._replace(X=collected(pick_columns(arguments.X, wanted, is_named, range(len(wanted)))))
    arguments = take_named_columns(arguments)
    return arguments._replace(X=pick_columns(arguments.X, labels, is_named, positions))


def _summer(dataset: Dataset, effects: Effects, given: list[int]) -> Summer:
    outputs = split_outputs(dataset.target, "regression" if effects.scales[0].level is None else "auto")
    if len(outputs) != effects.scales[-1].output + 1:
        raise ValueError(
            f"y_new has {len(outputs)} columns, but the selection's target had {effects.scales[-1].output + 1}."
        )
    dimensions = dimensions_of(outputs, effects.scales)
    for number, output in enumerate(outputs):
        flags = [
            own for own, scale in zip(dimensions, effects.scales, strict=True) if scale.output == number and scale.level
        ]
        if flags and (not np.any(flags) or (len(flags) == 1 and output.values.nunique() > 2)):
            raise ValueError(
                f"y_new has the classes {sorted(map(level_name, output.values.unique()))[:8]}, which are not "
                "those of the selection's target. Give it the same labels."
            )
    if not given:
        return Summer(dataset, dimensions, None)
    numbers = [Output(pd.Series(own), is_classes=False) for own in dimensions]
    question = pose_question(dataset, numbers, Shuffle("rows", dataset.n_rows), None)
    return Summer(dataset, dimensions, adjust(dataset, given, question, seed=0))


def _codes(effect: Effect, X: Table, positions: list[int]) -> Integers:
    codes = [
        bins.codes(column_of(X, positions.index(own))) for own, bins in zip(effect.positions, effect.bins, strict=True)
    ]
    return np.asarray(np.ravel_multi_index(codes, [bins.count for bins in effect.bins]))


def _share_kept(old: Effect, new: Effect, scales: list[Scale], finding: Finding) -> tuple[float, float, float]:
    parts = []
    for dimension, scale in enumerate(scales):
        before, after = old.estimates(dimension, scale), new.estimates(dimension, scale)
        used = np.flatnonzero((before.precision > 0) & (after.precision > 0))
        if len(used) > 1:
            both = np.ix_(used, used)
            weights = 1 / (1 / before.precision[used] + 1 / after.precision[used])
            parts.append(
                project(
                    before.effect[used],
                    before.covariance[both],
                    after.effect[used],
                    after.covariance[both],
                    weights,
                    _nuisance(old)[used],
                )
            )
    return share_kept(parts, finding.score, finding.threshold) if parts else (np.nan, -np.inf, np.inf)


def _nuisance(effect: Effect) -> Floats:
    """Bins x terms that are not the effect: a common level and, in a pair, what each column does by itself."""
    if len(effect.bins) == 1:
        return np.ones((len(effect.rows), 1))
    first, second = (bins.count for bins in effect.bins)
    return np.hstack([np.eye(first).repeat(second, axis=0), np.tile(np.eye(second), (first, 1))])
