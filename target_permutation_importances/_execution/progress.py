"""The progress display."""

from contextlib import ExitStack
from typing import Any, Self


class Progress:
    """One bar for a whole call. When it is not shown, every method does nothing."""

    def __init__(self, *, is_shown: bool, watches_compiler: bool = False) -> None:
        self._is_shown = is_shown
        self._watches_compiler = watches_compiler
        self._bar: Any = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if self._is_shown:
            from tqdm.auto import tqdm

            self._bar = self._stack.enter_context(tqdm(total=0, unit="fit"))
        return self

    def __exit__(self, *failure: Any) -> None:
        if self._bar is not None and failure[0] is None:
            self._bar.total = self._bar.n  # A method that stops early has still finished.
        self._stack.close()

    def expect(self, n_steps: int) -> None:
        """Say how many steps are left, at most."""
        if self._bar is not None:
            self._bar.total = self._bar.n + n_steps
            self._bar.refresh()

    def advance(self) -> None:
        if self._bar is not None:
            self._bar.update()
