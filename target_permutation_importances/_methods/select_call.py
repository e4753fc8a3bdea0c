"""What the two tests of `select` share."""

from collections.abc import Iterable
from dataclasses import dataclass

from .._data.named_columns import Arguments
from .._data.notices import KINDS_THAT_VOID_THE_RATE, Notice
from .._data.shuffles import ShuffleKind
from .._data.units import Blocks
from .._models.types import Keywords
from .._utils.arrays import Label


@dataclass(frozen=True, kw_only=True)
class Call:
    arguments: Arguments
    fit_params: Keywords | None
    task: str
    given: Label | Iterable[Label] | None
    blocks: Blocks | None
    alpha: float
    fdr: float
    shuffle: ShuffleKind
    seed: int
    n_jobs: int | None
    progress: bool

    def options(self) -> dict[str, object]:
        return {
            "alpha": self.alpha,
            "fdr": self.fdr,
            "task": self.task,
            "shuffle": self.shuffle,
            "random_state": self.seed,
        }

    def error_rate(self, shuffle: str, notices: list[Notice], *, has_given: bool = False) -> str:
        """The printout's line."""
        if any(notice.kind in KINDS_THAT_VOID_THE_RATE for notice in notices):
            return "Error rate: unknown. The stated one does not hold for this data; see the warning"
        causes = ["given columns"] * has_given + ["dependent rows"] * (shuffle != "rows")
        caveat = f" (approximate, with {' and '.join(causes)})" if causes else ""
        return f"Error rate{caveat}: FWER {self.alpha * 100:g}% for accepted, FDR {self.fdr * 100:g}% with tentative"
