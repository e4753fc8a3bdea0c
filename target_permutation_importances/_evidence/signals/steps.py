"""Newton's step overshoots where a rate is far from the fit's. Then the new curves only give the directions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..._data.sharded.table import ShardedTable
from ..._utils.arrays import Floats
from ..given.regression import Regression
from ..given.terms import Rows, Term
from ..scan.targets import Target
from .candidates import Curve
from .passes import LazyCodes, Model


@dataclass(frozen=True, eq=False)
class _Sum:
    coders: Mapping[int, Term]
    curves: list[Curve]

    def __call__(self, rows: Rows) -> Floats:
        codes = LazyCodes(self.coders, rows)
        return np.asarray(sum((curve(codes)[0] for curve in self.curves), np.zeros(rows.count)))


def best_blend(table: ShardedTable, targets: list[Target], before: Model, after: Model) -> Model:
    """Of the earlier curves together and each new one, by maximum likelihood. Joint terms wait for a closer fit."""
    parts = [list(before.curves.values()), *([curve] for curve in after.curves.values())]
    regression = Regression(table, targets)
    regression.add([*after.base[1:], *(_Sum(after.coders, curves) for curves in parts)])
    base, (of_earlier, *of_new) = np.split(regression.coefficients[0], [len(after.base)])
    curves = {
        key: curve.mixed(np.array([[own]])) for (key, curve), own in zip(after.curves.items(), of_new, strict=True)
    }
    for key, curve in before.curves.items():
        earlier = curve.mixed(np.array([[of_earlier]]))
        curves[key] = curves[key].plus(earlier) if key in curves else earlier
    return replace(after, offset=None, base_slopes=base[:, np.newaxis], curves=curves, joints=[], joint_slopes=None)
