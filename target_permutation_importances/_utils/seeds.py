"""Where each run's randomness comes from."""

from typing import Any

import numpy as np

from .checks import check_count

# Streams of random numbers, for `run_rng`. `compute` has 0 and 1.
FIRST_STAGE_STREAM, SECOND_STAGE_STREAM, RESIDUAL_STREAM, SCAN_STREAM, SAMPLE_STREAM = range(2, 7)
SEARCH_STREAM, FOLD_STREAM, RESAMPLE_STREAM, GIVEN_STREAM = range(7, 11)


def resolve_random_state(random_state: Any, checkpoint: Any = None) -> int:
    if random_state is not None:
        return check_count("random_state", random_state, least=0)
    if checkpoint is not None:
        raise ValueError(
            "random_state=None draws a new seed on every call, so the checkpoint could never be resumed. "
            "Pass an integer."
        )
    return int(np.random.default_rng().integers(1, 2**63))


def run_seed(random_state: int, run: int) -> int:
    """The seed of a run: its own number by default, else one from a range that those never reach."""
    if random_state == 0:
        return run
    # Below 2**31, which every framework takes.
    return 2**30 + (int(np.random.SeedSequence(random_state).generate_state(1)[0]) + run) % 2**30


def run_rng(random_state: int, *path: int) -> np.random.Generator:
    """A generator for one purpose in one run, unrelated to any that users make from a plain seed."""
    return np.random.default_rng(np.random.SeedSequence(random_state, spawn_key=(0x7470, *path)))
