"""What a result with effects offers: their table, their plot, and their check on later rows."""

import os
from abc import abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from .._data.named_columns import Arguments
from .._data.units import positions_of
from .._evidence.effects.effect import Effects
from .._utils.arrays import Integers, Label, UserData
from .._utils.checks import check_count
from .._utils.imports import require
from .._utils.labels import label_index
from .._utils.text import listed
from .effect_plots import draw_effects
from .effect_sections import check_section, effects_section
from .effects import effects_frame
from .report import write_report
from .result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .._evidence.effects.checking import Finding


class ResultWithEffects(Result):
    _WITH_EFFECTS: ClassVar[str]  # Which columns have them, in words
    _effects: Effects | None

    @property
    def effects(self) -> pd.DataFrame:
        """What the target does along each column that was found: a row for each of about ten bins.

        Those are a selection's accepted and tentative columns, and else `features`. Signals hold each other fixed.

        The columns are `feature`, `bin`, `rows`, `mean`, and `low` and `high`, its 95% interval. `mean` is the
        target's mean, a class's share, a rate per exposure, or observed over expected events; with `given`, it is
        adjusted for them. Several classes or outputs get rows of their own, named in `target`. With two classes there
        is also `woe`, and `table` has `information_value`.

        Examples:
            >>> from target_permutation_importances import select
            >>> import numpy as np
            >>> X = pd.DataFrame({"floor": np.arange(300) % 3})
            >>> select(X, 10 * X["floor"] + np.arange(300) % 2, task="regression", progress=False).effects.round(1)
              feature bin  rows  mean   low  high
            0   floor   0   100   0.5   0.4   0.6
            1   floor   1   100  10.5  10.4  10.6
            2   floor   2   100  20.5  20.4  20.6
        """
        return effects_frame(self._stored_effects(), self._with_effects(), self._context.labels)

    def plot_effects(self, features: Iterable[Label] | None = None, top: int | None = 12) -> "Figure":
        """Draw `effects` in small panels, and a pair as a heat map. Needs matplotlib.

        Args:
            features: Columns with effects, to draw. By default, the strongest.
            top: The most columns to draw, unless `features` names them. `None` for all.

        Examples:
            >>> import target_permutation_importances as tpi
            >>> figure = tpi.select(*tpi.load_data("regression"), progress=False).plot_effects(["bmi", "sex"])
            >>> [ax.get_title() for ax in figure.axes]
            ['bmi', 'sex']
        """
        labels, positions = list(self._context.labels), self._with_effects()
        if features is not None:
            wanted = positions_of("features", features, labels)
            if others := [labels[position] for position in wanted if position not in positions]:
                raise ValueError(f"Only {self._WITH_EFFECTS} have effects, and not {listed(others)}.")
            positions = [position for position in positions if position in wanted]
        elif top is not None:
            positions = positions[: check_count("top", top)]
        if not positions:
            raise ValueError(f"There are no {self._WITH_EFFECTS}, and so no effects to draw.")
        figure: Figure = require("matplotlib.pyplot", "Plotting").figure(layout="constrained")
        draw_effects(figure, self._stored_effects(), positions, labels)
        return figure

    def check(
        self,
        X_new: UserData,
        y_new: UserData = None,
        *,
        sample_weight: UserData = None,
        exposure: UserData = None,
        event: UserData = None,
        groups: UserData = None,
        order: UserData = None,
    ) -> pd.DataFrame:
        """Whether the accepted columns or `features`, and their effects, are still the same on later rows.

        It uses the stored bins, and needs none of the rows that the selection was made on. The other arguments are as
        in `select`. By default, `groups` and `order` are the columns that the selection had for them.

        Returns:
            A row for each such column: `feature`, and `psi`, the population stability index. With `y_new`, also
            `effect_kept` (1 is the same effect, 0 none, below 0 reversed), `low` and `high`, its 95% interval, and a
            `verdict`: "holds", "weaker", "gone", "reversed" or "unclear".

        Examples:
            >>> from target_permutation_importances import select
            >>> import numpy as np
            >>> old, new, noise = np.random.default_rng(1).normal(size=(3, 1000, 1))
            >>> select(old, old + noise, progress=False).check(new, noise - new)["verdict"].tolist()
            ['reversed']
        """
        effects, labels = self._stored_effects(), list(self._context.labels)
        from .._evidence.effects.checking import check  # It loads numba.

        accepted, rows_were = self._to_check(), self._context.settings.get("rows") or {}
        arguments = Arguments(X_new, y_new, sample_weight, groups, exposure, event, order)
        table = check(effects, accepted, arguments, labels=labels, is_named=self._context.is_named, rows_were=rows_were)
        table.insert(0, "feature", label_index([labels[own.position] for own in accepted]))
        return table

    def report(
        self, path: str | os.PathLike[str], stability: pd.DataFrame | None = None, check: pd.DataFrame | None = None
    ) -> None:
        """Write one HTML file for a reviewer, which needs no network. It has the effects, if there are any.

        Args:
            path: The file.
            stability: A frame from `stability`, to show beside the decisions.
            check: A frame from `check`.
        """
        sections = []
        if check is not None:
            sections.append(check_section(check, [self._context.labels[own.position] for own in self._to_check()]))
        if self._effects is not None and (positions := self._with_effects()):
            sections.append(effects_section(self._effects, positions, self._context.labels))
        write_report(path, self._story(), self._context, self._draw, stability, sections)

    def _within_groups(self) -> list[int]:
        """The columns whose effects are those inside the groups."""
        return list((self._context.settings.get("rows") or {}).get("within", []))

    @abstractmethod
    def _stored_effects(self) -> Effects: ...

    @abstractmethod
    def _ranking(self) -> Integers: ...

    @abstractmethod
    def _to_check(self) -> "list[Finding]": ...

    def _with_effects(self) -> list[int]:
        """The strongest first."""
        of_columns = self._stored_effects().of_columns
        return [position for position in self._ranking().tolist() if position in of_columns]
