"""`load`: open a saved result."""

import os

from .files import read_state
from .selection import Selection
from .shortlist import Shortlist
from .signals import Signals

_KINDS: dict[str, type[Selection | Shortlist | Signals]] = {
    "Selection": Selection,
    "Shortlist": Shortlist,
    "Signals": Signals,
}


def load(path: str | os.PathLike[str]) -> Selection | Shortlist | Signals:
    """Open a file that `save` wrote. It is JSON, so opening it runs no code.

    Returns:
        The `Selection`, `Signals` or `Shortlist`, equal in every member to the one that was saved.

    Examples:
        >>> import tempfile
        >>> import target_permutation_importances as tpi
        >>> selection = tpi.select(*tpi.load_data("regression"), progress=False)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     selection.save(f"{folder}/selection.json")
        ...     load(f"{folder}/selection.json").table.equals(selection.table)
        True
    """
    kind, state = read_state(path)
    if kind not in _KINDS:
        raise ValueError(f"{os.fspath(path)!r} is damaged: it holds a {kind!r}, which is no kind of result.")
    result = object.__new__(_KINDS[kind])
    try:
        result.__setstate__(state)
    except KeyError as error:
        raise ValueError(f"{os.fspath(path)!r} is damaged: it does not hold the {kind} that it names.") from error
    return result
