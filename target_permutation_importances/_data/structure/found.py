"""What was found of the rows."""

from dataclasses import dataclass

from ..._utils.arrays import Label


@dataclass(frozen=True, kw_only=True)
class Found:
    """By the labels of columns, or of levels of the index."""

    groups: tuple[Label, ...] = ()
    subgroups: tuple[Label, ...] = ()  # A finer ID inside the groups
    crossed: tuple[Label, ...] = ()  # Another ID, across the groups
    order: tuple[Label, ...] = ()
    follows_file: bool = False  # Rows of one time, or all rows, are in order as they stand.
    runs: Label | None = None  # In the order of the file: rows are one period while this column stays the same.
    affected: tuple[Label, ...] = ()  # The columns that share the structure with the target
    rival: Label | None = None  # Another order, for which the data speaks as much

    @property
    def is_in_time(self) -> bool:
        return bool(self.order) or self.follows_file
