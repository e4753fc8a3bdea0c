"""A frame of importances as JSON, so that a checkpoint keeps any column labels without pickle."""

import json
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Array
from .labels import label_index


def encode_frame(frame: pd.DataFrame) -> Array:
    columns = [[_encode(name), str(column.dtype), _encode(column.tolist())] for name, column in frame.items()]
    return np.frombuffer(json.dumps(columns).encode(), np.uint8)


def decode_frame(encoded: Array) -> pd.DataFrame:
    columns = json.loads(encoded.tobytes())
    return pd.DataFrame(
        {_decode(name): pd.Series(label_index(_decode(values))).astype(dtype) for name, dtype, values in columns}
    )


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return list(map(_encode, value))
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value))}
    if isinstance(value, pd.Timestamp):
        return {"timestamp": value.isoformat()}
    raise TypeError(f"A checkpoint cannot store {value!r}. Have importance_getter return text, numbers or tuples.")


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decode, value))
    if isinstance(value, dict):
        return tuple(_decode(value["tuple"])) if "tuple" in value else pd.Timestamp(value["timestamp"])
    return value
