"""Checks of plain options, optional libraries, and where each run's randomness comes from."""

import importlib
import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def check_level(name: str, value: Any, *, may_be_zero: bool = False) -> float:
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (may_be_zero and value == 0)):
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.05; got {value!r}.")
    return float(value)


def require(module: str, purpose: str) -> Any:
    """Import an optional library, or say which one to install."""
    try:
        with warnings.catch_warnings():  # Some libraries change the warning filters as they load.
            return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        name = _DISTRIBUTIONS.get(package, package)
        raise ImportError(f"{purpose} needs {name}: pip install {name}", name=package) from error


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
