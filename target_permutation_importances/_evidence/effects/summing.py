"""Sum the target by readable bin: on the rows that were scanned, or on later ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._data.binned import Binned
from ..._data.dataset import Dataset
from ..._data.encoded_target import Output, as_floats
from ..._data.hazards import Hazards
from ..._data.readable_bins import Bins, level_name
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Array, Floats, Integers
from ..._utils.threads import Spread
from ..conditional.adjustment import Adjustment
from ..scan.sums import sheets_of
from ..scan.views import flagged_classes
from .effect import Effect, Scale

_N_SIZES = 5


def scales_of(dataset: Dataset, outputs: list[Output]) -> list[Scale]:
    """In the order of the scan's views of the mean."""
    if dataset.kind_of_events:
        is_whole = dataset.event is not None or bool((dataset.target.values % 1 == 0).all())
        return [Scale("rate" if dataset.event is None else "ratio", 0, None, None, 0.0, is_whole)]
    scales = []
    for number, (values, is_classes) in enumerate(outputs):
        output = dataset.target.names[number] if len(dataset.target.names) == len(outputs) else number
        output = output if isinstance(output, str | int | None) else str(output)  # Any name must fit in a saved file.
        if not is_classes:
            scales.append(
                Scale("mean", number, None, output, float(np.median(_numbers(values)[:: len(values) // 1000 + 1])))
            )
            continue
        classes = flagged_classes(values)[1]
        if len(classes) == 1 and dataset.target.is_reversed:
            classes = [level for level in pd.unique(values) if level != classes[0]]
        for level in map(level_name, classes):
            name = level if len(outputs) == 1 else output if len(classes) == 1 else f"{output}: {level}"
            scales.append(Scale("share", number, level, name, 0.0))
    return scales


def dimensions_of(outputs: list[Output], scales: list[Scale]) -> list[Floats]:
    """The target's values on each scale, less its centre."""
    dimensions = []
    for scale in scales:
        values = outputs[scale.output].values
        if scale.level is None:
            dimensions.append(_numbers(values) - scale.centre)
            continue
        codes, classes = pd.factorize(values)
        dimensions.append(np.array([level_name(level) == scale.level for level in classes], np.float64)[codes])
    return dimensions


def _numbers(values: pd.Series) -> Floats:
    return np.asarray(values.to_numpy(np.float64)) if values.dtype.kind in "biuf" else as_floats(values)[0]


class Addends:
    """What each row adds to the sums of its bin."""

    def __init__(self, dimensions: list[Floats], weights: Floats | None, mass: Floats | None) -> None:
        """The weights have mean 1, and `mass` includes them. `None` stands for ones."""
        ones = np.ones(len(dimensions[0]))
        weights = ones if weights is None else weights
        mass = weights if mass is None else mass
        observed = [own if weights is ones else own * weights for own in dimensions]
        with np.errstate(over="ignore"):  # Near the largest float, the intervals are unknown.
            by_dimension = [(own, own * own, own if mass is ones else own * mass) for own in observed]
        sizes = [ones] * _N_SIZES if mass is ones else [ones, weights, mass, mass * mass, weights * mass]
        values = [*sizes, *(own for sums in by_dimension for own in sums)]
        # Without weights, most are the same array, and are summed once.
        self._values = list({id(own): own for own in values}.values())
        self._places = [[id(own) for own in self._values].index(id(own)) for own in values]

    def by_code(self, binned: Binned | SparseBinned, columns: Integers, spread: Spread) -> dict[int, Floats]:
        """For each column, addends x its codes."""
        by_column: dict[int, Floats] = {}
        for whole in sheets_of(binned):
            sheet = whole.take(np.flatnonzero(np.isin(whole.columns, columns)))
            if len(sheet.columns):
                sums = sheet.sum_by_bin(self._values, spread)[self._places]
                by_column |= dict(zip(sheet.columns.tolist(), sums.transpose(1, 0, 2), strict=True))
        return by_column

    def by_cell(self, codes: Integers, n_cells: int) -> Floats:
        return np.asarray(np.array([np.bincount(codes, values, n_cells) for values in self._values])[self._places])


def effect_of(positions: list[int], bins: list[Bins], sums: Array) -> Effect:
    """From addends x bins."""
    return Effect(
        positions=positions, bins=bins, sizes=sums[:_N_SIZES], sums=sums[_N_SIZES:].reshape(-1, 3, sums.shape[1])
    )


class Summer:
    def __init__(self, dataset: Dataset, dimensions: list[Floats], adjustment: Adjustment | None) -> None:
        weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights / dataset.weights.max()
        weights /= weights.mean()
        mass = None if dataset.exposure is None else weights * dataset.exposure
        if dataset.event is not None:
            dimensions = [dataset.event.astype(np.float64)]
            mass = Hazards(dataset.target.values).expected(dataset.event * weights, weights)
        self.addends = Addends(dimensions, None if dataset.weights is None else weights, mass)
        self.adjustment, self._is_ratio = adjustment, dataset.event is not None
        # The views of a number or a class are standardised, and may flag the other of two classes.
        self._units = [1.0]
        if adjustment is not None and not dataset.kind_of_events:
            views = zip(dimensions, adjustment.views, strict=True)
            self._units = [
                own.std() * np.sign(own @ (view.fitted[0] * view.mass + view.errors[0])) for own, view in views
            ]

    def of_codes(self, positions: list[int], bins: list[Bins], codes: Integers) -> Effect:
        n_cells = int(np.prod([own.count for own in bins]))
        return self.adjusted(effect_of(positions, bins, self.addends.by_cell(codes, n_cells)), codes)

    def adjusted(self, effect: Effect, codes: Integers) -> Effect:
        """Regress what the given columns leave of the target on what they leave of the bins' flags."""
        adjustment = self.adjustment
        if adjustment is None:
            return effect
        filled = np.flatnonzero(effect.rows)
        flags = adjustment.remove((filled[:, np.newaxis] == codes).astype(np.float32))
        shares = np.bincount(codes, adjustment.mass)[filled] / adjustment.mass.sum(dtype=np.float64)
        solve = np.zeros((len(effect.rows), len(filled)))
        inverse = np.linalg.pinv(((flags * adjustment.mass) @ flags.T).astype(np.float64), rcond=1e-5, hermitian=True)
        solve[filled] = (np.eye(len(filled)) - shares) @ inverse
        shifts, covariances = [], []
        for view, unit in zip(adjustment.views, self._units, strict=True):
            errors = view.errors[0].astype(np.float32)
            own = solve @ (flags @ errors)
            left = errors - adjustment.mass * (own[filled].astype(np.float32) @ flags)
            scatter = (flags * (left * left / (1 - adjustment.leverage))) @ flags.T
            shifts.append(unit * own)
            covariances.append(unit**2 * solve @ scatter @ solve.T)
            if not self._is_ratio:  # The overall level is an estimate too, and all bins share its error.
                covariances[-1] += unit**2 * float(errors @ errors) / float(adjustment.mass.sum()) ** 2
        return replace(effect, shifts=np.array(shifts), covariances=np.array(covariances))
