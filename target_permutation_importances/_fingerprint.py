"""A job's identity: a hash of values, which no memory layout, pickle protocol or process changes."""

import functools
import hashlib
import inspect
import os
import re
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

_VALUES_PER_CHUNK = 2**20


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
    if inspect.isroutine(value):  # What a function reads from outside itself cannot be told.
        code = [getattr(value, name, None) for name in ("__code__", "__defaults__", "__kwdefaults__")]
        return f"function {getattr(value, '__qualname__', value)}", code
    if isinstance(value, type):
        return _class_name(value), []
    if hasattr(value, "get_params"):
        return _class_name(type(value)), [value.get_params(deep=False)]
    if getattr(value, "__dict__", None):
        return _class_name(type(value)), [vars(value)]
    return _class_name(type(value)), [joblib.hash(value)]


def _class_name(kind: type) -> str:
    """With the library's version, since a model's defaults and results change between releases."""
    package = kind.__module__.partition(".")[0]
    version = "" if package == __package__ else getattr(sys.modules.get(package), "__version__", "")
    return f"{package} {version} {kind.__qualname__}"
