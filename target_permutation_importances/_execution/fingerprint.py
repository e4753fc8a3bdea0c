"""A job's identity: a hash of values, which no memory layout, pickle protocol or process changes."""

import functools
import hashlib
import inspect
import os
import re
import sys
import types
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.estimator_protocol import params_of
from .._utils.private_apis import without_scipy_random_state

_VALUES_PER_CHUNK = 2**20
_OWN_PACKAGE = __name__.partition(".")[0]


def fingerprint(value: Any) -> str:
    digest = hashlib.sha256()
    for part in _parts(value, ()):
        encoded = part if isinstance(part, bytes) else part.encode(errors="backslashreplace")
        digest.update(len(encoded).to_bytes(8, "little"))
        digest.update(encoded)
    return digest.hexdigest()[:32]


def _parts(value: Any, parents: tuple[int, ...]) -> Iterator[str | bytes]:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, str | bytes | int | float | np.generic | os.PathLike | re.Pattern):
        yield repr(value)
    elif id(value) in parents:
        yield "cycle"
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"array {value.dtype.descr} {value.shape}"
        rows = np.atleast_1d(value)
        step = max(_VALUES_PER_CHUNK * len(rows) // max(rows.size, 1), 1)
        for start in range(0, len(rows), step):
            yield rows[start : start + step].tobytes()
    elif isinstance(value, np.ndarray):
        yield f"objects {value.shape}"
        yield from map(repr, value.flat)
    else:
        kind, members = _members(value)
        yield f"{kind} {len(members)}"
        for member in members:
            yield from _parts(member, (*parents, id(value)))


def _members(value: Any) -> tuple[str, list[Any]]:
    """A name for the kind of a value, and the values that it consists of."""
    if isinstance(value, list | tuple):
        return "list", list(value)
    if isinstance(value, Mapping):
        return "dict", sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, set | frozenset):
        return "set", sorted(map(fingerprint, value))
    if isinstance(value, pd.DataFrame):
        return "frame", [[repr(label), column] for label, column in value.items()]
    if isinstance(value, pd.Series | pd.Index):
        if isinstance(value.dtype, pd.CategoricalDtype):
            return "category", [value.array.codes, value.dtype.categories, value.dtype.ordered]
        return f"column {value.dtype}", [value.to_numpy()]
    if sparse.issparse(value):
        rows = value.tocsr().sorted_indices()
        return "sparse", [rows.shape, rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data]
    if isinstance(value, functools.partial):
        return "partial", [value.func, value.args, value.keywords]
    if isinstance(value, types.CodeType):
        return "code", [value.co_code, value.co_consts, value.co_names]
    if inspect.ismodule(value):
        return f"module {value.__name__}", []
    if inspect.ismethod(value):
        return "method", [value.__func__, value.__self__]
    if inspect.isroutine(value):  # What a function reads from outside itself cannot be told.
        code = [getattr(value, name, None) for name in ("__code__", "__defaults__", "__kwdefaults__", "__wrapped__")]
        return f"function {getattr(value, '__qualname__', value)}", [*code, *_settings_in_closure(value)]
    if isinstance(value, type):
        return f"class {value.__qualname__}", _definition(value)
    return "object", [type(value), _state(value)]


def _settings_in_closure(function: Any) -> list[Any]:
    """Plain values and functions only: a list or an object there is often a log, which changes as a job runs."""
    cells = [cell for cell in getattr(function, "__closure__", None) or () if cell != types.CellType()]
    return [cell.cell_contents for cell in cells if isinstance(cell.cell_contents, str | Real | types.FunctionType)]


def _definition(kind: type) -> list[Any]:
    """A library's version, since its defaults and results change between releases; else the methods' code."""
    package = kind.__module__.partition(".")[0]
    if package == _OWN_PACKAGE or package in sys.stdlib_module_names:
        return [package]
    version = getattr(sys.modules.get(package), "__version__", None)
    if version is not None and package != "__main__":
        return [package, str(version)]
    members = {name: getattr(member, "fget", member) for name, member in vars(kind).items()}
    methods = {name: getattr(member, "__func__", member) for name, member in members.items()}
    return [package, kind.__bases__, {name: method for name, method in methods.items() if inspect.isfunction(method)}]


def _state(value: Any) -> Any:
    module = type(value).__module__
    if module.startswith("sklearn.frozen"):  # Its fit is part of the model.
        return joblib.hash(value)
    if hasattr(value, "get_params"):
        return params_of(value)
    if not hasattr(value, "__dict__"):
        return joblib.hash(value)
    state = value.__getstate__()
    if module.startswith("scipy.stats") and isinstance(state, dict):
        return without_scipy_random_state(state)
    return state
