"""The result of `select` and `boruta`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from .._data.features import pick_columns
from .._evidence.effects.effect import Effects
from .._stats.significance import ACCEPTED, DECISIONS, GIVEN, REJECTED, TENTATIVE
from .._utils.arrays import Array, Booleans, Floats, Integers, Label, UserData
from .._utils.checks import check_count
from .._utils.labels import label_index
from .._utils.text import as_text, listed, printable
from .context import Context
from .effects import information_values
from .excerpt import excerpt, with_gaps
from .plots import plot_selection
from .report import Story
from .with_effects import ResultWithEffects
from .wording import names_in_a_sentence, names_with_blocks, selection_meaning, selection_reason

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._evidence.effects.checking import Finding

_PICKLE_VERSION = 4
_ROWS_SHOWN = 16
_ORDER = ("hits", "trials", "p_fwer", "p_fdr", "found_by", "partner", "direction", "block", "note")


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a method found. Every array has an entry for each column of X, in input order."""

    decisions: Integers
    scores: Floats
    decisive_scores: Floats | None = None  # The scores when the decisions fell, if they went on changing
    thresholds: Floats  # The score that each column needed
    statistics: dict[str, Array]  # Further columns of the table
    is_at_floor: Booleans | None = None  # Where `p_fwer` is the smallest that the test can give
    history: Floats  # Trials x columns
    shadow_history: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Selection(ResultWithEffects):
    """Which columns matter, and the evidence. It is frozen, can be pickled, and holds no row of the data.

    Examples:
        >>> from target_permutation_importances import select
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 3)), columns=["a", "b", "c"])
        >>> selection = select(X, X["b"] > 0, progress=False)
        >>> selection.accepted
        ['b']
        >>> selection.transform(X).shape
        (200, 1)
    """

    _WITH_EFFECTS: ClassVar[str] = "accepted and tentative columns"
    _findings: Findings
    _effects: Effects | None = None

    @property
    def accepted(self) -> list[Label]:
        """The columns shown to matter, in input order."""
        return self._with_decision(ACCEPTED)

    @property
    def tentative(self) -> list[Label]:
        """The columns with weaker evidence, in input order."""
        return self._with_decision(TENTATIVE)

    @property
    def rejected(self) -> list[Label]:
        """The columns not shown to matter, in input order."""
        return self._with_decision(REJECTED)

    @property
    def table(self) -> pd.DataFrame:
        """A row per feature: accepted, tentative, rejected, then given, each by falling `score`.

        The columns are `feature`, `decision`, `score`, `importance` and `shadow_importance` (means over the
        trials), then `p_fwer` and `p_fdr` from `select`, or `hits` and `trials` from `boruta`. The default `select`
        adds `found_by`, `partner` and `direction`, with `blocks` also `block`, and with `given` or dependent
        rows a `note` that says why a column was held back, or how far it helps.
        """
        table = pd.DataFrame(
            {
                "feature": label_index(self._context.labels),
                "decision": np.array(DECISIONS)[self._findings.decisions],
                "score": self._findings.scores,
                "importance": _mean_over_trials(self._findings.history),
                "shadow_importance": _mean_over_trials(self._findings.shadow_history),
                **{
                    name: pd.Series(values, dtype=object if values.dtype == object else None)
                    for name, values in sorted(self._findings.statistics.items(), key=lambda own: _ORDER.index(own[0]))
                },
            }
        )
        if self._effects is not None and self._effects.is_binary:
            table["information_value"] = information_values(self._effects, len(table))
        return table.iloc[self._ranking()].reset_index(drop=True)

    def _to_check(self) -> "list[Finding]":
        from .._evidence.effects.checking import Finding  # It loads numba.

        findings, within = self._findings, self._within_groups()
        return [
            Finding(
                own,
                findings.scores[own],
                findings.thresholds[own],
                findings.statistics["found_by"][own] not in ("interaction", "groups", "time"),
                own in within,
            )
            for own in self._with_effects()
            if findings.decisions[own] == ACCEPTED
        ]

    def _stored_effects(self) -> Effects:
        if self._effects is not None:
            return self._effects
        if "found_by" in self._findings.statistics:
            raise ValueError("This result was made by release 3.1.0, which stored no effects. Run select again.")
        raise ValueError(
            "The shadow test and Boruta measure no effects. Call select without model, n_trials and importance."
        )

    @property
    def history(self) -> pd.DataFrame:
        """Importances as trials x features, with NaN where a feature was not in the trial."""
        return self._by_trial(self._findings.history)

    @property
    def shadow_history(self) -> pd.DataFrame:
        """The same for each feature's shadow."""
        return self._by_trial(self._findings.shadow_history)

    def transform(self, X: UserData, tentative: bool = False) -> UserData:
        """The accepted and given columns of `X`, and the tentative ones if asked, in the container type of `X`.

        Columns are picked by name if the selection was made on a frame and `X` is one, else by position.
        """
        chosen = np.flatnonzero(self._is_kept(tentative))
        return pick_columns(X, self._context.labels, self._context.is_named, chosen.tolist())

    def _is_kept(self, tentative: bool) -> Booleans:
        return np.isin(self._findings.decisions, [ACCEPTED, GIVEN, *[TENTATIVE] * tentative])

    def _blocks(self) -> Array:
        """Per column: its block's name, or `None`."""
        return self._findings.statistics.get("block", np.full(len(self._context.labels), None))

    def plot(self, top: int | None = 30, ax: "Axes | None" = None) -> "Axes":
        """Draw each column's evidence against what was needed to accept it. Needs matplotlib.

        Args:
            top: The most columns to draw: the strongest, and those on both sides of the boundary. `None` for all.
            ax: The matplotlib axes to draw on; by default a new figure's.
        """
        evidence, ranking, blocks = self._evidence(), self._ranking(), self._blocks()
        is_repeat = pd.Series(blocks[ranking], dtype=object).duplicated().to_numpy() & pd.notna(blocks[ranking])
        ranking = ranking[~is_repeat & (self._findings.decisions[ranking] != GIVEN)]
        names = names_with_blocks(self._context.labels, blocks)
        ranking = ranking[np.lexsort((-evidence[ranking], self._findings.decisions[ranking]))]
        decisions = self._findings.decisions[ranking]
        places = excerpt(decisions, len(ranking) if top is None else check_count("top", top))
        rows = [
            (place, None, np.nan)
            if isinstance(place, str)
            else (names[ranking[place]], DECISIONS[decisions[place]], evidence[ranking[place]])
            for place in with_gaps(places, decisions)
        ]
        return plot_selection(
            pd.DataFrame(rows, columns=["feature", "decision", "evidence"], dtype=object).astype({"evidence": float}),
            self._counts(),
            ax,
        )

    def _evidence(self) -> Floats:
        """Each score over its threshold, on the side of 1 that its decision is on, which a tie could hide."""
        findings = self._findings
        scores = findings.scores if findings.decisive_scores is None else findings.decisive_scores
        ratios = np.divide(scores, findings.thresholds, out=np.zeros(len(scores)), where=findings.thresholds > 0)
        is_accepted = findings.decisions == ACCEPTED
        ratios[is_accepted & (findings.thresholds <= 0)] = ratios.max()
        return np.where(is_accepted, np.maximum(ratios, 1), np.clip(ratios, 0, 0.99))

    def _draw(self, ax: "Axes") -> None:
        self.plot(ax=ax)

    def _story(self) -> Story:
        table, untestable = self.table, self._context.untestable()
        rows = pd.DataFrame({"feature": table["feature"], "Decision": table["decision"]})
        records = zip(table.to_dict("records"), self._ranking(), strict=True)
        events = self._context.settings.get("events")
        rows["Reason"] = [selection_reason(record, untestable[position], events) for record, position in records]
        if "p_fwer" in table:
            rows["p (FWER)"] = self._p_values_as_text(self._ranking())
        accepted = list(table["feature"][table["decision"] == "accepted"])
        given = self._with_decision(GIVEN)
        beyond = f" beyond {listed(given)}" if given else ""
        answer = f"{len(accepted):,} of {len(table) - len(given):,} columns were shown to matter{beyond}"
        answer += f"{names_in_a_sentence(accepted)}."
        if self.tentative:
            answer += f" For {len(self.tentative):,} more, the evidence is weaker."
        return Story(
            answer=answer,
            rows=rows,
            meaning=selection_meaning(self._context, is_boruta="hits" in table),
            plot_caption="The strongest columns, and those at the boundary. A bar that reaches the line is accepted.",
        )

    def _p_values_as_text(self, positions: Integers) -> list[str]:
        """With "≤", and rounded up, where the test could not have given a smaller one."""
        p_values, is_at_floor = self._findings.statistics["p_fwer"], self._findings.is_at_floor
        return [
            f"≤{np.ceil(round(p_values[position] * 1e4, 6)) / 1e4:.3g}"
            if is_at_floor is not None and is_at_floor[position]
            else as_text(p_values[position])
            for position in positions
        ]

    def _with_decision(self, decision: int) -> list[Label]:
        return [self._context.labels[position] for position in np.flatnonzero(self._findings.decisions == decision)]

    def _ranking(self) -> Integers:
        gap = _mean_over_trials(self._findings.history) - _mean_over_trials(self._findings.shadow_history)
        return np.lexsort((-np.nan_to_num(gap), -self._findings.scores, self._findings.decisions))

    def _by_trial(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, columns=label_index(self._context.labels), copy=True).rename_axis("trial")

    def _counts(self) -> str:
        counts = np.bincount(self._findings.decisions, minlength=len(DECISIONS))
        return ", ".join(
            f"{count} {decision}"
            for count, decision in zip(counts, DECISIONS, strict=True)
            if count or decision != "given"
        )

    def _headline(self) -> str:
        return f"Selection: {self._counts()}"

    def _printed_table(self) -> pd.DataFrame:
        """The strongest rows and those around the boundary, without the columns that say nothing."""
        table, ranking = self.table, self._ranking()
        decisions = self._findings.decisions[ranking]
        places = excerpt(decisions, _ROWS_SHOWN)
        table = table.iloc[places]
        if "found_by" in table:  # The scores decided, and the effect sizes are in `table`.
            table = table.drop(columns=["importance", "shadow_importance", "information_value"], errors="ignore")
        table = table.loc[:, table.notna().any() | (table.columns == "feature")]
        printed = pd.DataFrame({name: [as_text(value) for value in column] for name, column in table.items()}, places)
        printed["feature"] = [printable(label) for label in table["feature"]]
        if "p_fwer" in table:
            printed["p_fwer"] = self._p_values_as_text(ranking[places])
        printed = printed.reindex(list(with_gaps(places, decisions)), fill_value="")
        printed["feature"] = [place if isinstance(place, str) else name for place, name in printed["feature"].items()]
        return printed

    def __getstate__(self) -> dict[str, Any]:
        # Plain values and arrays only, so that no private class has to keep its name.
        return {
            "version": _PICKLE_VERSION,
            "context": self._context.to_state(),
            "findings": vars(self._findings),
            "effects": None if self._effects is None else self._effects.to_state(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("This Selection was saved by a later release. Upgrade to open it.")
        if state["version"] == 1:
            state = _from_format_1(state)
        vars(self).update(
            _context=Context.from_state(state["context"]),
            _findings=Findings(**state["findings"]),
            _effects=Effects.from_state(state["effects"]) if state.get("effects") else None,
        )


def _mean_over_trials(history: Floats) -> Floats:
    return np.asarray(np.nanmean(history, axis=0)) if len(history) else np.full(history.shape[1], np.nan)


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    findings = ("decisions", "scores", "thresholds", "history", "shadow_history")
    return {
        "context": {name: state[f"_{name}"] for name in ("labels", "is_named", "summary")},
        "findings": {name: state[f"_{name}"] for name in findings} | {"statistics": state["_evidence"]},
    }
