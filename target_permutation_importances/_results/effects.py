"""A selection's effects as frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._evidence.effects.effect import Effects, Scale
from .._utils.arrays import Floats, Label
from .._utils.labels import label_index

_OF_A_MEAN = {"mean": "mean of {}", "rate": "events per exposure", "ratio": "observed / expected events"}
_MOST_SECONDS = 9e12  # That fit in microseconds


def effects_frame(effects: Effects, positions: Sequence[int], labels: Sequence[Label]) -> pd.DataFrame:
    columns = ["feature", *["target"] * (len(effects.scales) > 1), "bin", "rows", "mean", "low", "high"]
    columns += ["woe"] * effects.is_binary
    values: dict[str, list[object]] = {name: [] for name in (*columns, "target")}
    for position in positions:
        effect = effects.of_columns[position]
        filled, names = np.flatnonzero(effect.rows), effect.bins[0].labels()
        for dimension, scale in enumerate(effects.scales):
            values["feature"] += [labels[position]] * len(filled)
            values["target"] += [scale.name] * len(filled)
            values["bin"] += [names[code] for code in filled]
            values["rows"] += np.round(effect.rows[filled]).astype(np.int64).tolist()
            for name, own in zip(("mean", "low", "high"), effect.estimates(dimension, scale), strict=False):
                values[name] += in_own_units(own[filled], scale)
        if effects.is_binary:
            values["woe"] += effect.evidence_weights(effects.scales[0])[0][filled].tolist()
    return pd.DataFrame(
        {name: label_index(values[name]) if name in ("feature", "target") else values[name] for name in columns}
    )


def in_own_units(values: Floats, scale: Scale) -> list[object]:
    if scale.unit == "number":
        return list(values.tolist())
    microseconds = pd.Series(np.round(values * 1e6)).where(np.abs(values) < _MOST_SECONDS)
    spans = microseconds.astype("timedelta64[us]")
    if scale.unit == "duration":
        return list(spans)
    dates = spans + pd.Timestamp(0, tz="UTC").as_unit("us")
    return list(dates.dt.tz_convert(scale.zone))


def information_values(effects: Effects, n_columns: int) -> Floats:
    """NaN for a column without effects."""
    values = np.full(n_columns, np.nan)
    for position, effect in effects.of_columns.items():
        values[position] = effect.evidence_weights(effects.scales[0])[1]
    return values


def name_of_mean(effects: Effects) -> str:
    """Such as "share of yes"."""
    first, kinds = effects.scales[0], {scale.kind for scale in effects.scales}
    if len(effects.scales) > 1:
        name = "share of each class" if kinds == {"share"} else "mean of each output"
    elif first.kind == "share":
        name = f"share of class {first.level}"
    else:
        name = _OF_A_MEAN[first.kind].format(first.name if isinstance(first.name, str) else "the target")
    return name + ", adjusted" * bool(effects.given or effects.holds_others_fixed)
