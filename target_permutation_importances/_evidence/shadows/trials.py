"""One trial of `select` or `boruta`: fit columns beside their shadows, and get the importances of both."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from ..._data.shuffles import Shuffle
from ..._execution.engine import Run, Stored
from ..._execution.fingerprint import fingerprint
from ..._models.wrappers import PREPROCESS_FIRST
from ..._utils.arrays import Floats, Integers
from ..._utils.seeds import FIRST_STAGE_STREAM, SECOND_STAGE_STREAM, run_rng

_FEWEST_SEPARATE_SHADOWS = 5
_USES_THAT_RULE_OUT_CHANCE = 30


class Trial(NamedTuple):
    number: int
    columns: Integers  # The positions in X of the columns that take part
    is_joint: bool  # One shuffle for all shadows, or one for each
    on_residual: bool = False  # Take the effect of all other columns out of y first
    keeps_model: bool = False

    def as_run(self) -> Run:
        name = f"trial {self.number}" + (" of the second stage" if self.on_residual else "")
        content = fingerprint([self.columns.astype(np.int64), self.on_residual])
        return Run(name, f"trial-{self.number}-{content[:16]}", (self,))

    @property
    def sources(self) -> Integers:
        """The column that each shadow copies."""
        copies = 1 if self.is_joint else -(-_FEWEST_SEPARATE_SHADOWS // len(self.columns))
        return np.tile(self.columns, copies)

    def rng(self, random_state: int) -> np.random.Generator:
        return run_rng(random_state, SECOND_STAGE_STREAM if self.on_residual else FIRST_STAGE_STREAM, self.number)

    def orders(self, shuffle: Shuffle, rng: np.random.Generator) -> Iterator[Integers]:
        return (shuffle.draw(rng) for _ in self.sources)

    def result(self, importances: Floats) -> Stored:
        return {"real": importances[: len(self.columns)], "shadow": importances[len(self.columns) :]}


def check_both_halves_were_seen(results: list[Stored]) -> None:
    """Columns and shadows swap places at random, so a fair model cannot keep using one half alone."""
    used = sum((result["used"] for result in results if "used" in result), np.zeros(2))
    if used.min() == 0 and used.max() >= _USES_THAT_RULE_OUT_CHANCE:
        raise ValueError(
            "The model never used half of the columns that it was given, as if it picked them by position. "
            + PREPROCESS_FIRST
        )


class Trials(Protocol):
    """A job that runs trials."""

    has_residuals: ClassVar[bool]  # Whether it can run a trial `on_residual`

    def __call__(self, trial: Trial, *, threads: int | None) -> Stored:
        """The importances of the columns, as "real", and of their shadows, as "shadow"."""
