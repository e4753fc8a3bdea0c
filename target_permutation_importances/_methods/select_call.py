"""What the two tests of `select` share."""

from dataclasses import dataclass

from .._data.named_columns import Arguments
from .._data.notices import KINDS_THAT_VOID_THE_RATE, Notice
from .._data.shuffles import ShuffleKind
from .._models.types import Keywords


@dataclass(frozen=True, kw_only=True)
class Call:
    arguments: Arguments
    fit_params: Keywords | None
    task: str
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

    def error_rate(self, shuffle: str, notices: list[Notice]) -> str:
        """The printout's line."""
        if any(notice.kind in KINDS_THAT_VOID_THE_RATE for notice in notices):
            return "Error rate: unknown. The stated one does not hold for this data; see the warning"
        caveat = "" if shuffle == "rows" else f" (approximate, with shuffle={shuffle!r})"
        return f"Error rate{caveat}: FWER {self.alpha * 100:g}% for accepted, FDR {self.fdr * 100:g}% with tentative"
