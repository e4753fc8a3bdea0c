"""The progress display."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self


class Progress:
    """One bar for a whole call. When it is not shown, every method does nothing."""

    def __init__(self, *, is_shown: bool, watches_compiler: bool = False, unit: str = "fit") -> None:
        self._is_shown = is_shown
        self._watches_compiler = watches_compiler
        self._unit = unit
        self._bar: Any = None
        self._activity = ""
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if self._is_shown:
            from tqdm.auto import tqdm

            self._bar = self._stack.enter_context(tqdm(total=0, unit=self._unit, unit_scale=self._unit != "fit"))
            if self._watches_compiler:
                from .._utils.jit import on_compiling

                self._stack.enter_context(on_compiling(self._show_compiling))
        return self

    def __exit__(self, *failure: Any) -> None:
        if self._bar is not None and failure[0] is None:
            self._bar.total = self._bar.n  # A method that stops early has still finished.
        self._stack.close()

    def begin(self, activity: str, n_steps: int) -> None:
        """Start the bar again, for one more pass over the rows."""
        if self._bar is not None:
            self._bar.bar_format = None
            self._bar.set_description_str(activity, refresh=False)
            self._bar.reset(n_steps)

    def expect(self, n_steps: int) -> None:
        """Say how many steps are left, at most."""
        if self._bar is not None:
            self._bar.total = self._bar.n + n_steps
            self._bar.refresh()

    def advance(self, n_steps: int = 1) -> None:
        if self._bar is not None:
            self._bar.update(n_steps)

    @contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        """Name work that has no steps to count."""
        self._activity = activity
        self._show(activity)
        yield
        self._activity = ""
        self._show("")

    def _show_compiling(self, is_compiling: bool) -> None:
        self._show("Compiling, once per install" if is_compiling else self._activity)

    def _show(self, words: str) -> None:
        """Words take the bar's place, and the time that they stand for is left out of its estimate."""
        if self._bar is not None:
            self._bar.bar_format = "{desc}..." if words else None
            if not words:
                self._bar.unpause()
            self._bar.set_description_str(words)
