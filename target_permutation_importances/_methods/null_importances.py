"""What `compute` and `generic_compute` share."""

from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias

import numpy as np
import pandas as pd
from beartype.vale import Is

from .._execution.engine import Engine, Job, Run, Stored
from ..typing import (
    PermutationImportanceCalculatorType,
)

# Lists of Any: to pick an item to check, beartype would draw from Python's global random state.
Tables: TypeAlias = pd.DataFrame | list[Any]
Calculators = PermutationImportanceCalculatorType | Annotated[list[Any], Is[lambda items: all(map(callable, items))]]
Integer = int | np.integer[Any]


def run_all(
    engine: Engine, job: Job, runs: Iterable[Run], *, n_actual: int, n_random: int, progress: bool
) -> list[Stored]:
    if progress:
        print(f"Running {n_actual} actual runs and {n_random} random runs", flush=True)
    with engine:
        engine.progress.expect(n_actual + n_random)
        return engine.map(job, runs)


def calculate(calculators: Calculators, frames: list[pd.DataFrame], n_actual: int) -> Tables:
    if not isinstance(calculators, list):
        return calculators(frames[:n_actual], frames[n_actual:])
    # Copies, in case a user's calculator changes its input.
    return [calculate(calculator, [frame.copy() for frame in frames], n_actual) for calculator in calculators]
