"""How the kernels are compiled, and their source of random numbers."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from .arrays import Array
from .private_apis import NUMBA_WITHOUT_REFERENCE_COUNTS, numba_recompiles_if_damaged

Function = TypeVar("Function", bound=Callable[..., Any])
_INLINED = {"error_model": "numpy", "forceinline": True, "no_cpython_wrapper": True}


@functools.cache
def _digest_of_sources() -> str:
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function that runs without the GIL, so that threads share one copy of the data."""
    # numba names a cache after the function, and notices edits to that function's file alone.
    function.__qualname__ += f"_{_digest_of_sources()}"
    options = {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder for the cache is writable: compile in each process.
        return cast(Function, numba.njit(**options)(function))
    numba_recompiles_if_damaged(compiled)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return cast(Function, numba.njit(**_INLINED)(function))


def uncounted(function: Function) -> Function:
    """`inlined` for a helper that allocates nothing, which spares an atomic reference count on every slice."""
    return cast(Function, numba.njit(**NUMBA_WITHOUT_REFERENCE_COUNTS, **_INLINED)(function))


def new_random_state(rng: np.random.Generator) -> Array:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@inlined
def random_below(state: Array, limit: int) -> Any:
    """A uniform integer in [0, limit), from the SplitMix64 sequence."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@inlined
def random_fraction(state: Array) -> float:
    return float(random_below(state, 2**30) / 2**30)


def on_compiling(report: Callable[[bool], None]) -> AbstractContextManager[None]:
    """While this is open, `report` hears when numba starts and stops compiling. Loading from the cache is neither."""

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0  # A kernel's helpers are compiled inside its own compilation.

        def on_start(self, _: object) -> None:
            self.depth += 1
            if self.depth == 1:
                report(True)

        def on_end(self, _: object) -> None:
            self.depth -= 1
            if self.depth == 0:
                report(False)

    return cast(AbstractContextManager[None], event.install_listener("numba:compile", Listener()))
