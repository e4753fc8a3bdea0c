"""The result of `shortlist`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from .._data.features import pick_columns
from .._evidence.effects.effect import Effects
from .._utils.arrays import Array, Booleans, Floats, Integers, Label, UserData
from .._utils.checks import check_count
from .._utils.labels import label_index
from .._utils.text import as_text, printable
from .context import Context
from .plots import plot_curve
from .report import Story
from .with_effects import ResultWithEffects
from .wording import CUT_SHORT, OF_A_SHORTLIST, THE_RULE, names_in_a_sentence, names_with_blocks, shortlist_reason

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._evidence.effects.checking import Finding

COVERED_FROM = 0.7
_PICKLE_VERSION = 4
_KEPT_SHOWN, _OTHERS_SHOWN = 20, 5


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the search found. Columns are positions in X."""

    lists: list[list[int]]  # By rising size, each with its most needed column first
    scores: Floats  # Lists x (score, lower end, upper end)
    chosen: int  # Which list
    metric: str
    score_of_all: float
    score_to_reach: float
    asked_for: list[int]
    losses_without: Floats  # For each column of the chosen list
    is_related: Booleans  # Per column, like the next two
    closest_kept: Integers  # -1 if nothing is kept
    associations: Floats
    blocks: Array | None = None  # Per column: its block's name, or `None`
    # Release 3.1.0 stored none of these.
    loss_intervals: Floats | None = None  # Columns of the chosen list x (lower end, upper end)
    is_cut_short: bool | None = None  # By `max_features`
    held_out: Floats | None = None  # The list, all columns and any asked for x (score, and the ends beside the list's)
    # Release 3.2.1 stored neither of these.
    shares_a_set: Booleans | None = None  # Per column: with its closest kept one
    evidence: Floats | None = None  # Columns of the chosen list x (score, threshold, whether it has an effect to check)

    def size_of(self, columns: list[int]) -> int:
        """A block counts as one."""
        names = [None] * len(columns) if self.blocks is None else self.blocks[columns].tolist()
        return names.count(None) + len(set(names) - {None})

    @property
    def sizes(self) -> list[int]:
        return [self.size_of(columns) for columns in self.lists]


@dataclass(frozen=True, eq=False, repr=False)
class Shortlist(ResultWithEffects):
    """The fewest columns that keep the score, and the evidence. It is frozen, and holds no row of the data.

    Examples:
        >>> from sklearn.linear_model import LinearRegression
        >>> from target_permutation_importances import shortlist
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 4)), columns=["a", "b", "c", "noise"])
        >>> short = shortlist(X[["a", "b", "noise"]], 2 * X["b"] + X["a"] + X["c"], LinearRegression(), progress=False)
        >>> short.features, short.at(1)
        (['b', 'a'], ['b'])
    """

    _WITH_EFFECTS: ClassVar[str] = "columns in features"
    _choice: Choice
    _effects: Effects | None

    @property
    def features(self) -> list[Label]:
        """The chosen columns, most needed first."""
        return self._labels_of(self._kept)

    @property
    def table(self) -> pd.DataFrame:
        """A row per column, the kept ones first.

        The columns are `feature`, `kept`, `reason`, `covered_by` (a kept column of its signal's set, or else the
        closest one if their `association` is at least 0.7), and `loss_without`: the fall in score without a kept
        column (of more than 32, only for the first five), with its 95% interval in `loss_low` and `loss_high`.
        """
        choice, positions = self._choice, np.arange(len(self._context.labels))
        is_kept = np.isin(positions, self._kept)
        is_covered = ~is_kept & (choice.associations >= COVERED_FROM)
        losses = np.full((3, len(positions)), np.nan)
        losses[0, self._kept], is_needed = choice.losses_without, is_kept
        if choice.loss_intervals is not None:
            losses[1:, self._kept] = choice.loss_intervals.T
            is_needed = losses[1] > 0
        is_spare = np.zeros(len(positions), bool)
        if choice.shares_a_set is not None:
            is_covered |= ~is_kept & choice.shares_a_set
            is_spare = losses[0] <= 0
        by_reason = {
            "asked for": np.isin(positions, choice.asked_for),
            "needed": is_needed,
            "not needed by itself": is_spare,
            "helps with the others": is_kept,
            "covered by another": is_covered,
            "adds too little": choice.is_related,
        }
        reasons = np.select(list(by_reason.values()), list(by_reason), "not shown to matter")
        labels = np.fromiter([*self._context.labels, None], dtype=object)
        table = pd.DataFrame(
            {
                "feature": label_index(self._context.labels),
                "kept": is_kept,
                "reason": reasons,
                "covered_by": pd.Series(labels[np.where(is_covered, choice.closest_kept, -1)], dtype=object),
                "association": np.where(is_kept, np.nan, choice.associations),
                "loss_without": losses[0],
            }
        )
        if choice.loss_intervals is not None:
            table["loss_low"], table["loss_high"] = losses[1:]
        if choice.blocks is not None:
            table["block"] = pd.Series(choice.blocks, dtype=object)
        return table.iloc[self._ranking()].reset_index(drop=True)

    @property
    def curve(self) -> pd.DataFrame:
        """A row per size tried: `n_features`, `score`, `score_low`, `score_high` and `features`.

        A score is that of searches that never saw the rows that scored them. Its 95% interval is that of its
        distance from the score of all columns, with the noise of the rows and of refitting.
        """
        curve = pd.DataFrame(self._choice.scores, columns=["score", "score_low", "score_high"], copy=True)
        curve.insert(0, "n_features", self._choice.sizes)
        return curve.assign(features=[self._labels_of(columns) for columns in self._choice.lists])

    @property
    def holdout(self) -> pd.DataFrame | None:
        """The `score` of the list, of all columns and of `keep` on the rows of `holdout`; `None` without any.

        Examples:
            >>> from sklearn.linear_model import LinearRegression
            >>> from target_permutation_importances import shortlist
            >>> X, later = np.random.default_rng(1).normal(size=(200, 3)), np.arange(200) >= 150
            >>> short = shortlist(X[:, :2], X[:, 0] + X[:, 2], LinearRegression(), holdout=later, progress=False)
            >>> short.holdout["columns"].tolist()
            ['the list', 'all']
        """
        if (held_out := self._choice.held_out) is None:
            return None
        return pd.DataFrame({"columns": ["the list", "all", "keep"][: len(held_out)], "score": held_out[:, 0].copy()})

    def at(self, k: int) -> list[Label]:
        """The best list found of at most `k` columns. A block counts as one."""
        if check_count("k", k, least=0) < self._choice.sizes[0]:
            raise ValueError(f"keep has {self._choice.sizes[0]} columns, so no list has at most {k}.")
        return self._labels_of(self._choice.lists[best_within(self._choice.sizes, self._choice.scores[:, 0], k)])

    def transform(self, X: UserData) -> UserData:
        """The chosen columns of `X`, in input order and in the container type of `X`.

        Columns are picked by name if the list was made on a frame and `X` is one, else by position.
        """
        return pick_columns(X, self._context.labels, self._context.is_named, sorted(self._kept))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, with the choice and the score of all columns marked. Needs matplotlib."""
        choice = self._choice
        return plot_curve(
            self.curve,
            chosen=choice.chosen,
            metric=choice.metric,
            score_of_all=choice.score_of_all,
            score_to_reach=choice.score_to_reach,
            score_of_kept=choice.scores[0, 0] if choice.asked_for else None,
            title=self._verdict(),
            ax=ax,
        )

    @property
    def _kept(self) -> list[int]:
        return self._choice.lists[self._choice.chosen]

    @property
    def _keeps_score(self) -> bool:
        if self._choice.is_cut_short is not None:
            return not self._choice.is_cut_short
        return bool(self._choice.scores[self._choice.chosen, 0] >= self._choice.score_to_reach)

    def _stored_effects(self) -> Effects:
        if self._effects is None:
            raise ValueError("This Shortlist was made before release 4.0.0, and has no effects. Run shortlist again.")
        return self._effects

    def _to_check(self) -> "list[Finding]":
        from .._evidence.effects.checking import Finding  # It loads numba.

        measured, within = self._with_effects(), self._within_groups()
        assert self._choice.evidence is not None
        return [
            Finding(own, score, threshold, bool(has_effect), own in within)
            for own, (score, threshold, has_effect) in zip(self._kept, self._choice.evidence.tolist(), strict=True)
            if own in measured
        ]

    def _blocks(self) -> Array:
        return np.full(len(self._context.labels), None) if self._choice.blocks is None else self._choice.blocks

    def _labels_of(self, columns: list[int]) -> list[Label]:
        return [self._context.labels[column] for column in columns]

    def _ranking(self) -> Integers:
        """The kept columns, then the related ones and the rest, each by how soon a longer list takes them."""
        longer = [column for columns in self._choice.lists[self._choice.chosen :] for column in columns]
        order = np.array(list(dict.fromkeys(longer)))
        is_doubted = ~self._choice.is_related[order] & (np.arange(len(order)) >= len(self._kept))
        return np.asarray(order[np.argsort(is_doubted, kind="stable")])

    def _verdict(self) -> str:
        n_asked = len(self._choice.asked_for)
        if n_asked and self._keeps_score:
            n_added, n_others = len(self._kept) - n_asked, len(self._context.labels) - n_asked
            return f"Add {n_added:,} of {n_others:,} columns to the {n_asked:,} kept"
        outcome = "keep the score" if self._keeps_score else "do best within max_features"
        return f"{len(self._kept):,} of {len(self._context.labels):,} columns {outcome}"

    def _headline(self) -> str:
        names = names_with_blocks(self._context.labels, self._blocks())
        named = [own for own in self._kept if own not in self._choice.asked_for or not self._keeps_score]
        return self._verdict() + names_in_a_sentence(list(dict.fromkeys(names[column] for column in named)))

    def _printed_table(self) -> pd.DataFrame:
        table = self.table.drop(columns=["kept", "loss_low", "loss_high"], errors="ignore")
        shown = pd.concat([table[: min(len(self._kept), _KEPT_SHOWN)], table[len(self._kept) :][:_OTHERS_SHOWN]])
        shown = table if len(table) <= _KEPT_SHOWN + _OTHERS_SHOWN else shown
        printed = pd.DataFrame({name: [as_text(value) for value in column] for name, column in shown.items()})
        printed["feature"] = [printable(label) for label in shown["feature"]]
        if len(shown) < len(table):
            printed.loc[len(printed)] = [
                f"... {len(table) - len(shown):,} more in .table",
                *[""] * (table.shape[1] - 1),
            ]
        return printed

    def _draw(self, ax: "Axes") -> None:
        self.plot(ax)

    def _story(self) -> Story:
        table, untestable = self.table, self._context.untestable()
        rows = pd.DataFrame({"feature": table["feature"], "Decision": np.where(table["kept"], "kept", "left out")})
        records = zip(table.to_dict("records"), self._ranking(), strict=True)
        rows["Reason"] = [shortlist_reason(record, untestable[position]) for record, position in records]
        rule = THE_RULE if self._keeps_score else CUT_SHORT
        return Story(
            answer=f"{self._headline()}.",
            rows=rows,
            meaning=OF_A_SHORTLIST if self._keeps_score else [CUT_SHORT, *OF_A_SHORTLIST],
            plot_caption=f"The score at each size. {rule}",
        )

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _PICKLE_VERSION,
            "context": self._context.to_state(),
            "choice": vars(self._choice),
            "effects": None if self._effects is None else self._effects.to_state(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("This Shortlist was saved by a later release. Upgrade to open it.")
        vars(self).update(
            _context=Context.from_state(state["context"]),
            _choice=Choice(**state["choice"]),
            _effects=Effects.from_state(state["effects"]) if state.get("effects") else None,
        )


def best_within(sizes: list[int], scores: Floats, most: int) -> int:
    """Which of the lists, by rising size, scores best with at most so many columns."""
    return int(scores[: sum(size <= most for size in sizes)].argmax())
