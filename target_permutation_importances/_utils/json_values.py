"""Labels, arrays and frames as JSON, so that files need no pickle. What JSON lacks becomes a one-key object."""

import base64
import datetime
import json
import math
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Array
from .labels import label_index


def encode(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(member) for member in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if isinstance(value, dict):
        return {"pairs": [[name, encode(member)] for name, member in value.items()]}  # A formatter may sort keys.
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if isinstance(value, datetime.datetime | np.datetime64) and not pd.isna(value):
        return _encode_time(pd.Timestamp(value))
    raise TypeError(
        f"Cannot store {value!r}, a {type(value).__name__}. Labels must be text, numbers, booleans, None, timestamps "
        "or tuples of these: rename the column."
    )


def _encode_array(values: Array) -> dict[str, Any]:
    if values.dtype.kind not in "biuf":
        return {"objects" if values.dtype.hasobject else "texts": encode(values.tolist())}
    little = values.astype(values.dtype.newbyteorder("<"))  # As bytes: exact, and a history has millions of numbers.
    return {"array": [little.dtype.str, list(values.shape), base64.b64encode(little.tobytes()).decode()]}


def _encode_time(time: pd.Timestamp) -> dict[str, Any]:
    zone = getattr(time.tz, "key", None) or getattr(time.tz, "zone", None)
    return {"timestamp": time.isoformat()} if zone is None else {"zoned": [time.isoformat(), zone]}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(member) for member in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    match kind:
        case "float":
            return float(content)
        case "tuple":
            return tuple(decode(content))
        case "pairs":
            return {name: decode(member) for name, member in content}
        case "dict":  # In format 1
            return {name: decode(member) for name, member in content.items()}
        case "timestamp":
            return pd.Timestamp(content)
        case "zoned":
            return pd.Timestamp(content[0]).tz_convert(content[1])
        case "texts":
            return np.array(content, str)
        case "objects":
            return np.fromiter(decode(content), dtype=object, count=len(content))
        case "array":
            dtype, shape, data = content
            return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
    raise ValueError(f"Unknown kind of value: {kind!r}")


def encode_frame(frame: pd.DataFrame) -> Array:
    columns = [[encode(name), str(column.dtype), encode(column.tolist())] for name, column in frame.items()]
    return np.frombuffer(json.dumps(columns).encode(), np.uint8)


def decode_frame(encoded: Array) -> pd.DataFrame:
    columns = json.loads(encoded.tobytes())
    return pd.DataFrame(
        {decode(name): pd.Series(label_index(decode(values))).astype(dtype) for name, dtype, values in columns}
    )
