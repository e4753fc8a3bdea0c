"""The stored effects against later rows."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._data.dataset import Dataset, make_dataset
from ..._data.encoded_target import Output
from ..._data.events import is_records, split_records
from ..._data.features import as_features, column_of, pick_columns
from ..._data.few_rows import FEWEST_ROWS_SHOWN, hosts_of
from ..._data.frames import collected, column_names, is_frame, is_lazy
from ..._data.given import reader_of
from ..._data.lazy.together import with_lazy_arguments
from ..._data.named_columns import Arguments, index_names, names_in, take_named_columns
from ..._data.sharded.shards import Shard
from ..._data.sharded.table import ShardedTable, Sharding, code_rows
from ..._data.shuffles import Shuffle, make_shuffle
from ..._data.stray_rows import without_stray_rows
from ..._data.target import as_weights
from ..._data.text.arguments import read_arguments
from ..._execution.progress import Progress
from ..._stats.persistence import project, share_kept, stability_index, verdict
from ..._utils.arrays import Floats, Integers, Label, Table
from ..._utils.threads import in_turn
from ..given.adjustment import Adjustment
from ..given.setup import absorbed_levels, check_given, fit_given, with_absorbed
from ..scan.question import pose_question
from .adjusting import FineBins
from .dependent import Binning
from .effect import Effect, Effects, Scale
from .later_rows import forms_of_arguments, outputs_as_before, read_columns_as_before
from .scales import centred, dimensions_of
from .summing import Tally, effect_of


class Finding(NamedTuple):
    """An accepted column, and how narrowly."""

    position: int
    score: float
    threshold: float
    has_effect: bool  # An interaction without a partner has none to check, nor has an ID or a time.
    is_within: bool  # Its effect is the one inside the groups.


def check(
    effects: Effects,
    findings: list[Finding],
    arguments: Arguments,
    *,
    labels: list[Label],
    is_named: bool,
    rows_were: dict[str, Any],
) -> pd.DataFrame:
    """A row for each finding. `rows_were` is what the selection's settings say of its rows."""
    pairs = [effects.of_pairs[own.position] for own in findings if own.position in effects.of_pairs]
    needed = {own.position for own in findings}
    if arguments.y is not None:
        needed |= {*effects.given, *(pair.positions[1] for pair in pairs)}
    has_target = arguments.y is not None
    columns = ["psi", *["effect_kept", "low", "high", "verdict"] * has_target]
    if not findings:
        return pd.DataFrame(columns=columns)
    positions = sorted(needed)
    arguments = _checked_events(with_lazy_arguments(arguments), effects.scales[0])
    if has_target:
        arguments = _with_keys(
            arguments, rows_were, is_named=is_named, needs_groups=any(own.is_within for own in findings)
        )
    arguments = _picked(arguments, labels, is_named, positions)
    arguments = arguments._replace(X=read_columns_as_before(arguments.X, effects, positions))

    if has_target:
        order = [labels.index(name) for name in rows_were.get("order", []) if name in labels]
        dataset = make_dataset(**arguments._asdict(), earlier_forms=forms_of_arguments(effects, order))
        dataset = without_stray_rows(dataset.without_weightless_rows()[0])[0]
        X, weights = dataset.features.values, dataset.weights
    else:
        features = as_features(arguments.X)
        weights = read_arguments(arguments, features.index, forms_of_arguments(effects, []))[0].sample_weight
        X, weights = features.values, as_weights(weights, features)

    rows: list[list[object]] = []
    for finding in findings:
        old = effects.of_columns[finding.position]
        codes = _codes(old, X, positions)
        rows.append(
            [stability_index(old.weight, np.bincount(codes, weights, len(old.rows)), old.rows.sum(), len(codes))]
        )
    if has_target:
        before = [effects.of_pairs.get(own.position, effects.of_columns[own.position]) for own in findings]
        shuffle, after = _shuffle_of(dataset, rows_were), []
        ids = {positions[place] for place in dataset.text.found.untested}
        for given, places in _by_given(effects, before, ids):
            tally = _tally(dataset, effects, [positions.index(own) for own in given], shuffle)
            after += _measure_again(before[places], findings[places], tally, X, positions)
        for row, finding, old, new in zip(rows, findings, before, after, strict=True):
            can_be_judged = finding.has_effect and (shuffle.groups is not None or not finding.is_within)
            kept = _share_kept(old, new, effects.scales, finding) if can_be_judged else (np.nan,) * 3
            row += [*kept, verdict(*kept)]
    return pd.DataFrame(rows, columns=columns)


def _by_given(effects: Effects, measured: list[Effect], ids: set[int]) -> list[tuple[list[int], slice]]:
    """The columns to hold fixed, and for which of the effects. With `ids` held, nothing would be left."""
    if not effects.holds_others_fixed:
        return [(effects.given, slice(None))]
    found = {*effects.given, *(effects.of_columns.keys() - ids)}
    return [
        (sorted(found - set(effect.positions)) if len(effect.positions) == 1 else [], slice(place, place + 1))
        for place, effect in enumerate(measured)
    ]


def _measure_again(
    effects: list[Effect], findings: list[Finding], tally: Tally, X: Table, positions: list[int]
) -> list[Effect]:
    """In the same bins, on the later rows, which are one shard."""

    def codes(effect: Effect, _: Shard) -> Integers:
        return _codes(effect, X, positions)

    def fine_bins(effect: Effect) -> FineBins:
        (bins,), place = effect.bins, positions.index(effect.positions[0])
        values = None if bins.kind == "levels" else bins.as_floats(column_of(X, place))
        return FineBins(partial(codes, effect), np.arange(bins.count), values)

    sums = tally.by_cell([(partial(codes, effect), len(effect.rows)) for effect in effects])
    measured = [effect_of(effect.positions, effect.bins, own) for effect, own in zip(effects, sums, strict=True)]
    if not tally.is_dependent:
        return tally.adjusted(measured, lambda: [fine_bins(effect) for effect in effects])

    def allowing_for_structure(effect: Effect, finding: Finding) -> Effect:
        values = fine_bins(effect).values if len(effect.bins) == 1 else None
        binning = Binning(_codes(effect, X, positions), values)
        return tally.in_dependent_rows(effect, binning, is_within=finding.is_within)[0]

    return [allowing_for_structure(*both) for both in zip(measured, findings, strict=True)]


def _with_keys(arguments: Arguments, rows_were: dict[str, Any], *, is_named: bool, needs_groups: bool) -> Arguments:
    """With the groups and the order that the selection had, where the later rows have columns of those names."""
    X = arguments.X
    present = [*column_names(X), *index_names(X)] if is_frame(X) or is_lazy(X) else []
    for role in ("groups", "order"):
        names = [name for name in rows_were.get(role, []) if name in present]
        if getattr(arguments, role) is None and names and names == rows_were[role]:
            arguments = arguments._replace(**{role: names if len(names) > 1 else names[0]})
        elif getattr(arguments, role) is None and not is_named and rows_were.get("was_found") and rows_were[role]:
            table = as_features(X).values  # The labels are positions.
            keys = pd.DataFrame(
                {own: column_of(table, own).array for own in rows_were[role] if own in range(table.shape[1])}
            )
            arguments = arguments._replace(**{role: None if keys.empty else keys})
    if needs_groups and arguments.groups is None:
        raise ValueError("Some effects were found inside groups, and are checked there. Pass the new rows' groups.")
    return arguments


def _shuffle_of(dataset: Dataset, rows_were: dict[str, Any]) -> Shuffle:
    is_one_period = dataset.periods is not None and np.ptp(dataset.periods) == 0
    shuffle = make_shuffle("auto", replace(dataset, periods=None) if is_one_period else dataset)
    if rows_were.get("is_in_time") and not is_one_period and shuffle.kind != "circular":
        shuffle = make_shuffle("circular", dataset if shuffle.groups is not None else replace(dataset, groups=None))
    return replace(shuffle, asks_between=True)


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
    # The groups and the time may be among the accepted columns, so those are picked from the whole table.
    return take_named_columns(arguments)._replace(X=pick_columns(arguments.X, labels, is_named, positions))


def _tally(dataset: Dataset, effects: Effects, given: list[int], shuffle: Shuffle) -> Tally:
    """Signals hold each other fixed as a sum of curves, so the later rows must do so too."""
    outputs = outputs_as_before(dataset, effects)
    scales = [centred(scale, outputs) for scale in effects.scales]
    if given:  # Each dimension is a target of its own, whichever classes these rows have.
        outputs = [Output(pd.Series(dimension), is_classes=False) for dimension in dimensions_of(outputs, scales)]
        scales = [scale._replace(output=number, level=None, centre=0) for number, scale in enumerate(scales)]
    table, adjustment = _table_of(dataset, outputs, given, is_additive=not effects.given)
    return Tally(table, scales, adjustment, reader_of(dataset.table), shuffle)


def _table_of(
    dataset: Dataset, outputs: list[Output], given: list[int], *, is_additive: bool
) -> tuple[ShardedTable, Adjustment | None]:
    rows, labels = code_rows(dataset, given, in_turn, by_sample=False), dataset.features.labels
    shard = Sharding.of(dataset, outputs)(dataset, outputs, rows.binned, rows.given)
    table = ShardedTable.of_one_shard(shard, Progress(is_shown=False))
    if not given:
        return table, None
    check_given(dataset, given)
    absorbed = absorbed_levels(rows.binned, given)
    table = with_absorbed(table, absorbed, labels)
    fit = fit_given(
        table,
        pose_question(table, follows_a_column=None).targets,
        Shuffle("rows", table.n_rows),
        given={position: labels[position] for position in given},
        absorbed=absorbed,
        tested=np.setdiff1d(np.arange(len(labels)), given),
        seed=0,
        is_additive=is_additive,
    )
    return table, fit.for_effects


def _codes(effect: Effect, X: Table, positions: list[int]) -> Integers:
    codes = [
        bins.codes(column_of(X, positions.index(own))) for own, bins in zip(effect.positions, effect.bins, strict=True)
    ]
    shape = [bins.count for bins in effect.bins]
    cells = np.ravel_multi_index(codes, shape)
    # A few rows in an empty cell go where the first rows' went. More of them are a change.
    is_few = np.bincount(cells, minlength=len(effect.rows)) < FEWEST_ROWS_SHOWN
    return np.asarray(np.where(is_few, hosts_of(effect.rows.reshape(shape) > 0), np.arange(len(is_few)))[cells])


def _share_kept(old: Effect, new: Effect, scales: list[Scale], finding: Finding) -> tuple[float, float, float]:
    parts = []
    for dimension, scale in enumerate(scales):
        before, after = old.estimates(dimension, scale), new.estimates(dimension, scale)
        used = np.flatnonzero((before.precision > 0) & (after.precision > 0))
        if len(used) > 1:
            both = np.ix_(used, used)
            weights = 1 / (1 / before.precision[used] + 1 / after.precision[used])
            part = project(
                before.effect[used],
                before.covariance[both],
                after.effect[used],
                after.covariance[both],
                weights,
                _nuisance(old)[used],
            )
            # Noise takes about 1 for each bin. A class too rare to have log odds in most bins would drown the others.
            if part.old > -2 * len(used):
                parts.append(part)
    return share_kept(parts, finding.score, finding.threshold) if parts else (np.nan, -np.inf, np.inf)


def _nuisance(effect: Effect) -> Floats:
    """Bins x terms that are not the effect: a common level and, in a pair, what each column does by itself."""
    if len(effect.bins) == 1:
        return np.ones((len(effect.rows), 1))
    first, second = (bins.count for bins in effect.bins)
    return np.hstack([np.eye(first).repeat(second, axis=0), np.tile(np.eye(second), (first, 1))])
