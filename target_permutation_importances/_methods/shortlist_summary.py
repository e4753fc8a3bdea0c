"""From a finished search to what a `Shortlist` keeps, and to the lines that it prints."""

import numpy as np

from .._data.notices import Notice
from .._evidence.subsets.association import associations
from .._evidence.subsets.choice import Searched
from .._evidence.subsets.noise import FoldScores, difference
from .._evidence.subsets.problem import Problem
from .._results.shortlist import Choice
from .._stats.significance import ACCEPTED, REJECTED
from .._utils.arrays import Floats, Label
from .._utils.text import counted, listed

_ROWS_FOR_ASSOCIATIONS = 5000


def as_choice(
    problem: Problem, searched: Searched, asked_for: list[int], held_out: list[FoldScores] | None, evidence: Floats
) -> Choice:
    """`held_out` has the scores of the list, of all columns and of any that were asked for."""
    units, points, chosen = problem.units, searched.points, searched.points[searched.size]
    kept, of_all = units.columns_of(chosen.units), points[units.count].scores
    n_rows, n_columns = problem.dataset.n_rows, problem.dataset.n_columns
    closest_kept, closeness = np.full(n_columns, -1), np.full(n_columns, np.nan)
    shares_a_set = np.zeros(n_columns, bool)
    if len(kept):
        matrix = associations(
            searched.binned.take_rows(np.arange(0, n_rows, n_rows // _ROWS_FOR_ASSOCIATIONS + 1)), kept
        )
        in_one_set = np.zeros(matrix.shape, bool)
        for members in searched.whole.sets:
            in_one_set |= np.outer(np.isin(kept, members), np.isin(np.arange(n_columns), members))
        closest = (matrix + 2 * in_one_set).argmax(axis=0)
        closest_kept, closeness = kept[closest], matrix[closest, np.arange(n_columns)]
        shares_a_set |= in_one_set.any(axis=0)
    losses = np.array([(own.mean, *own.interval()) if own else (np.nan,) * 3 for own in searched.losses]).reshape(-1, 3)
    losses = losses.repeat([len(units.members[unit]) for unit in chosen.units], axis=0)
    return Choice(
        lists=[units.columns_of(point.units).tolist() for point in points.values()],
        scores=np.array([_beside(point.scores, of_all) for point in points.values()]),
        chosen=list(points).index(searched.size),
        metric=problem.scorer.name,
        score_of_all=of_all.mean,
        score_to_reach=searched.score_to_reach,
        asked_for=units.columns_of(asked_for).tolist(),
        losses_without=losses[:, 0],
        loss_intervals=losses[:, 1:],
        is_related=searched.whole.verdict.decisions != REJECTED,
        closest_kept=closest_kept,
        associations=closeness,
        shares_a_set=shares_a_set,
        evidence=evidence,
        blocks=units.block_of_column if units.has_blocks else None,
        is_cut_short=searched.size_without_limit > searched.size,
        held_out=None if held_out is None else np.array([_beside(own, held_out[0]) for own in held_out]),
    )


def _beside(own: FoldScores, other: FoldScores) -> Floats:
    """The score, with the interval of its distance from the other."""
    return np.array([own.mean, *np.add(difference(own, other).interval(), other.mean)])


def constant_notices(searched: Searched, labels: list[Label], *, has_tolerance: bool) -> list[Notice]:
    scores = {size: point.scores.mean for size, point in searched.points.items()}
    if scores[searched.size_without_limit] > searched.of_constant.mean and searched.size_without_limit:
        return []
    accepted = [labels[position] for position in np.flatnonzero(searched.whole.verdict.decisions == ACCEPTED)]
    has_a_better_point = max(scores.values()) > searched.of_constant.mean
    if has_a_better_point and accepted and has_tolerance:  # It allows a constant.
        return []
    finding = f"The model does not beat a constant prediction{' by more than the noise' if has_a_better_point else ''}."
    verdict = (
        f"But select finds signal that this model misses, in {listed(accepted)}. Try another model, or a simpler one."
        if accepted
        else "select finds no signal either."
    )
    return [Notice("no_better_than_constant", accepted, f"{finding} {verdict}")]


def score_lines(problem: Problem, searched: Searched, choice: Choice, *, n_held_out: int) -> list[str]:
    points = searched.points
    own, of_all, base = (points[size].scores for size in (searched.size, problem.units.count, min(points)))
    lines = [f"Score ({choice.metric}): {own.mean:.4g}, against {of_all.mean:.4g} with all columns"]
    if searched.size < problem.units.count:
        lines.append(f"Expected difference from all columns: {_change(*_advantage(problem, searched), of_all.mean)}")
    if choice.asked_for and searched.size > min(points):
        gain = difference(own, base)
        lines.append(
            f"Against the kept columns alone ({base.mean:.4g}): {_change(gain.mean, *gain.interval(), base.mean)}"
        )
    elif choice.asked_for and not choice.is_cut_short:
        lines.append("Nothing helps: no other column clearly improves on the kept ones")
    if choice.is_cut_short:
        cost = searched.score_to_reach - own.mean
        lines.append(f"max_features cost {max(cost, 0):.4g}; without it, {searched.size_without_limit:,} would be kept")

    lines += _size_lines(searched, has_blocks=problem.units.has_blocks)
    if choice.held_out is not None:
        lines += _holdout_lines(choice.held_out, n_held_out)
    return [*lines, f"Model: {type(problem.model).__name__}, {counted(len(problem.folds), 'fold')}"]


def _size_lines(searched: Searched, *, has_blocks: bool) -> list[str]:
    counting = ", where a block counts as one" if has_blocks else ""
    if searched.size == searched.size_without_limit and searched.size not in searched.alike:
        size, best = max(searched.points.items(), key=lambda item: item[1].scores.mean)
        return [f"Within the tolerance of the best score: {best.scores.mean:.4g}, for a list of {size:,}{counting}"]
    if len(searched.alike) > 1:
        return [f"The data cannot tell apart lists of {min(searched.alike):,} to {max(searched.alike):,}{counting}"]
    return []


def _advantage(problem: Problem, searched: Searched) -> tuple[float, float, float]:
    """A few folds say little of the noise of refitting, so it is at least what it is on average for longer lists."""
    of_all = searched.points[problem.units.count].scores
    longer = [
        difference(point.scores, of_all)
        for size, point in searched.points.items()
        if searched.size <= size < problem.units.count
    ]
    share = float(np.mean([len(fold.train) for fold in problem.folds])) / problem.dataset.n_rows
    return longer[0].for_a_new_fit(share, float(np.mean([own.of_refitting for own in longer])))


def _holdout_lines(held_out: Floats, n_rows: int) -> list[str]:
    (score, _, _), *others = held_out.tolist()
    lines = [f"On the holdout of {counted(n_rows, 'row')}: {score:.4g}"]
    for name, (other, low, high) in zip(("all columns", "the kept columns alone"), others, strict=False):
        lines.append(
            f"Against {name} on the holdout ({other:.4g}): {_change(score - other, score - high, score - low, other)}"
        )
    return lines


def _change(mean: float, low: float, high: float, reference: float) -> str:
    """In percent of a score, unless that is 0."""
    texts = [f"{value / abs(reference):+.1%}" if reference else f"{value:+.3g}" for value in (mean, low, high)]
    return "{} (95% interval {} to {})".format(*texts)
