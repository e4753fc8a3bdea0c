"""The result of `signals`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from .._data.features import pick_columns
from .._evidence.effects.effect import Effects
from .._stats.significance import ACCEPTED, GIVEN, REJECTED, TENTATIVE
from .._utils.arrays import Array, Floats, Integers, Label, UserData
from .._utils.checks import check_count
from .._utils.labels import label_index
from .._utils.text import counted, listed, printable
from .context import Context
from .plots import plot_sets
from .report import Story
from .with_effects import ResultWithEffects
from .wording import UNTESTABLE, names_in_a_sentence, signals_meaning

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._evidence.effects.checking import Finding

_PICKLE_VERSION = 4
_DIRECTIONS = ("none", "up", "down")
_MEMBERS_SHOWN, _SIGNALS_SHOWN, _LONGEST_SET = 5, 25, 70


class Member(NamedTuple):
    """Of a set: a column, a block or a pair."""

    positions: list[int]
    is_pair: bool
    probability: float
    sign: int
    beside: int | None  # A column without which it cannot stand in


@dataclass(frozen=True, kw_only=True)
class Sets:
    """Columns are positions in X."""

    members: list[list[Member]]  # For each signal, the strongest first, like the next two
    importances: Floats
    evidence: Floats  # The log of the odds for it
    probabilities: Floats  # Per column, like the next
    blocks: Array
    accounted_for: dict[int, list[int]]  # Of a column that is linked to the target: by which signals
    notes: dict[int, str]  # Why a column was no candidate
    given: list[int]


@dataclass(frozen=True, eq=False, repr=False)
class Signals(ResultWithEffects):
    """What the target depends on, and which columns can stand for each. It is frozen, and holds no row of the data.

    Examples:
        >>> from target_permutation_importances import signals
        >>> X = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 3)), columns=["a", "b", "c"])
        >>> found = signals(X[["a", "b"]].assign(twice=2 * X["b"]), X["b"] + X["c"], progress=False)
        >>> found.sets, found.features
        ([['b', 'twice']], ['b'])
    """

    _WITH_EFFECTS: ClassVar[str] = "columns in features"
    _sets: Sets
    _effects: Effects

    @property
    def sets(self) -> list[list[Label]]:
        """For each signal, the strongest first: the columns that may carry it, the likeliest first."""
        return [self._labels_of(_columns_in(members)) for members in self._sets.members]

    @property
    def features(self) -> list[Label]:
        """The likeliest column of each set. A pair or a block gives all its columns."""
        return self._labels_of(self._leaders)

    @property
    def table(self) -> pd.DataFrame:
        """A row per column, set after set.

        The columns are `feature`; `signal`, the number of its set, from 1; `probability`, that it carries a signal;
        `importance`, the share of the variance or deviance that is lost without its signal; `direction`, with the
        other signals held fixed; and `note`, which names the signals that account for a column in no set.
        """
        homes, ranking = self._homes(), self._ranking().tolist()
        numbers = [homes[position][0] if position in homes else None for position in ranking]
        table = pd.DataFrame(
            {
                "feature": label_index(self._labels_of(ranking)),
                "signal": pd.array([None if number is None else number + 1 for number in numbers], "Int64"),
                "probability": np.where(np.isin(ranking, self._sets.given), np.nan, self._sets.probabilities[ranking]),
                "importance": [np.nan if number is None else self._sets.importances[number] for number in numbers],
                "direction": [_DIRECTIONS[homes[own][1].sign if own in homes else 0] for own in ranking],
                "note": pd.Series([self._note(position, homes) for position in ranking], dtype=object),
            }
        )
        if pd.notna(self._sets.blocks).any():
            table["block"] = pd.Series(self._sets.blocks[ranking], dtype=object)
        return table

    def transform(self, X: UserData) -> UserData:
        """`features` and the given columns of `X`, in input order and in the container type of `X`.

        Columns are picked by name if the signals were found on a frame and `X` is one, else by position.
        """
        return pick_columns(X, self._context.labels, self._context.is_named, self._transformed)

    def plot(self, top: int | None = 12, ax: "Axes | None" = None) -> "Axes":
        """Draw each set's columns, and the probability of each. Needs matplotlib.

        Args:
            top: The most signals to draw. `None` for all.
            ax: The matplotlib axes to draw on; by default a new figure's.
        """
        rows = []
        for number, members in enumerate(self._sets.members[: None if top is None else check_count("top", top)]):
            caption = f"{number + 1}: {_percent(self._sets.importances[number])}"
            rows += [(self._name(member), member.probability, caption) for member in members[:_MEMBERS_SHOWN]]
            rows += [(f"... {len(members) - _MEMBERS_SHOWN:,} more", np.nan, caption)] * (len(members) > _MEMBERS_SHOWN)
        frame = pd.DataFrame(rows, columns=["feature", "probability", "signal"])
        return plot_sets(frame, f"{self._headline()}, with their shares" if rows else self._headline(), ax)

    @property
    def _leaders(self) -> list[int]:
        return _columns_in([members[0] for members in self._sets.members])

    @property
    def _transformed(self) -> list[int]:
        return sorted({*self._leaders, *self._sets.given})

    def _labels_of(self, positions: list[int]) -> list[Label]:
        return [self._context.labels[position] for position in positions]

    def _name(self, member: Member) -> str:
        if (block := self._sets.blocks[member.positions[0]]) is not None and not member.is_pair:
            return f"{printable(block)} ({counted(len(member.positions), 'column')})"
        return " with ".join(map(printable, self._labels_of(member.positions)))

    def _homes(self) -> dict[int, tuple[int, Member]]:
        """For each column in a set: the signal that it is likeliest to carry, and as what."""
        places = [(number, member) for number, members in enumerate(self._sets.members) for member in members]
        places.sort(key=lambda place: (round(place[1].probability, 2), not place[1].is_pair, -place[0]))
        return {position: (number, member) for number, member in places for position in member.positions}

    def _note(self, position: int, homes: dict[int, tuple[int, Member]]) -> str | None:
        sets = self._sets
        if position in homes and (beside := homes[position][1].beside) is not None:
            return f"can stand in only together with {printable(self._context.labels[beside])}"
        if position in homes:
            partners = [own for own in homes[position][1].positions if own != position]
            return f"as a pair with {printable(self._labels_of(partners)[0])}" if homes[position][1].is_pair else None
        if position in sets.given or position in sets.notes:
            return sets.notes.get(position, "given")
        if position in sets.accounted_for:
            return "accounted for by " + ", ".join(
                self._name(sets.members[own][0]) for own in sets.accounted_for[position]
            )
        return None

    def _ranking(self) -> Integers:
        """The sets, then the columns that a signal accounts for, signal by signal, then the others and the given."""
        sets, homes = self._sets, self._homes()
        in_sets = [
            own
            for number, members in enumerate(sets.members)
            for own in _columns_in(members)
            if homes[own][0] == number
        ]
        linked = sorted(sets.accounted_for, key=lambda position: sets.accounted_for[position])
        others = np.setdiff1d(np.arange(len(self._context.labels)), sets.given).tolist()
        return np.array(list(dict.fromkeys([*in_sets, *linked, *others, *sets.given])))

    def _blocks(self) -> Array:
        return self._sets.blocks

    def _decisions(self) -> Integers:
        """As `stability` counts them."""
        decisions = np.full(len(self._context.labels), REJECTED)
        decisions[list(self._homes())], decisions[self._leaders], decisions[self._sets.given] = (
            TENTATIVE,
            ACCEPTED,
            GIVEN,
        )
        return decisions

    def _stored_effects(self) -> Effects:
        return self._effects

    def _to_check(self) -> "list[Finding]":
        from .._evidence.effects.checking import Finding  # It loads numba.

        # A Bayes factor stands in for one over a p-value, to tell how much luck may have helped.
        homes, settings = self._homes(), self._context.settings
        threshold = np.log10(len(self._context.labels) / settings["alpha"])
        scores = (self._sets.evidence + np.log(len(self._context.labels))) / np.log(10)
        is_within = settings["shuffle"] == "within_groups"
        return [Finding(own, scores[homes[own][0]], threshold, True, is_within) for own in self._with_effects()]

    def _headline(self) -> str:
        n_columns = counted(len(self._context.labels) - len(self._sets.given), "column")
        return f"{counted(len(self._sets.members), 'signal') if self._sets.members else 'No signal'} in {n_columns}"

    def _printed_table(self) -> pd.DataFrame:
        rows = [
            [
                str(number + 1),
                _percent(self._sets.importances[number]),
                _DIRECTIONS[members[0].sign],
                self._listed(members),
            ]
            for number, members in enumerate(self._sets.members[:_SIGNALS_SHOWN])
        ]
        if (n_more := len(self._sets.members) - _SIGNALS_SHOWN) > 0:
            rows.append(["", "", "", f"... {n_more:,} more in .sets"])
        return pd.DataFrame(rows, columns=["signal", "share", "direction", "set"])

    def _listed(self, members: list[Member]) -> str:
        alone = [own for own in members if own.beside is None]
        names = [f"{self._name(own)} ({own.probability:.0%})" if alone[1:] else self._name(own) for own in alone]
        if parts := [own for own in members if own.beside is not None]:
            together = self._labels_of([parts[0].positions[0], parts[0].beside or 0])
            names.append(f"or {' and '.join(map(printable, together))} together")
        n_shown = max(int(np.searchsorted(np.cumsum([len(name) + 2 for name in names]), _LONGEST_SET)), 1)
        return ", ".join(names[:n_shown]) + f" and {len(names) - n_shown:,} more" * (n_shown < len(names))

    def __repr__(self) -> str:
        table = self._printed_table()
        cells = [list(table.columns), *table.to_numpy().tolist()] if len(table) else []
        rows = [f"{number:>6} {share:>6} {direction:>9}  {names}" for number, share, direction, names in cells]
        return "\n".join([self._headline(), *self._context.lines(), *rows])

    def _draw(self, ax: "Axes") -> None:
        self.plot(ax=ax)

    def _story(self) -> Story:
        table, untestable, leaders = self.table, self._context.untestable(), set(self._leaders)
        decisions, reasons = [], []
        for row, position in zip(table.to_dict("records"), self._ranking().tolist(), strict=True):
            if pd.notna(row["signal"]):
                decisions.append("in a set")
                role = "The likeliest carrier of" if position in leaders else "It can stand for"
                reason = f"{role} signal {row['signal']}, which has a share of {_percent(row['importance'])}"
                details = [f"Probability {row['probability']:.0%}", f"direction {row['direction']}", row["note"]]
                reasons.append(f"{reason}. {', '.join(filter(None, details))}")
            else:
                decisions.append("given" if position in self._sets.given else "in no set")
                reason = row["note"] or UNTESTABLE.get(untestable[position] or "", "Not shown to carry a signal")
                reasons.append(reason[0].upper() + reason[1:])
        beyond = f" beyond {listed(self._labels_of(self._sets.given))}" if self._sets.given else ""
        return Story(
            answer=f"{self._headline()}{beyond}{names_in_a_sentence(self.features)}.",
            rows=pd.DataFrame({"feature": table["feature"], "Decision": decisions, "Reason": reasons}),
            meaning=signals_meaning(self._context),
            plot_caption="Each band is one signal. Its bars are the columns that the data cannot tell apart.",
        )

    def __getstate__(self) -> dict[str, Any]:
        members = [[tuple(member) for member in own] for own in self._sets.members]
        return {
            "version": _PICKLE_VERSION,
            "context": self._context.to_state(),
            "sets": vars(self._sets) | {"members": members},
            "effects": self._effects.to_state(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("These Signals were saved by a later release. Upgrade to open them.")
        members = [[Member(*member) for member in own] for own in state["sets"]["members"]]
        vars(self).update(
            _context=Context.from_state(state["context"]),
            _sets=Sets(**state["sets"] | {"members": members}),
            _effects=Effects.from_state(state["effects"]),
        )


def _columns_in(members: list[Member]) -> list[int]:
    return list(dict.fromkeys(position for member in members for position in member.positions))


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else f"{100 * share:.1g}%"
