"""Which size of the curve is the answer."""

from dataclasses import dataclass

from .noise import FoldScores, difference

_DEFAULT_TOLERANCE = 0.01
_GAIN_GIVEN_UP = 0.03  # At most, if the caller sets no tolerance

Curve = dict[int, FoldScores]  # By size


@dataclass(frozen=True, kw_only=True)
class SizeRule:
    tolerance: float | None
    fewest: int
    n_supported: int  # The size that the signals call for
    must_be_clear: bool  # `select` has not shown that something can be gained, so the scores must.

    def size(self, curve: Curve) -> int:
        """The shortest that reaches the score. If the signals' size nearly does, less must be shown to do as well."""
        best, margin = self._best_and_margin(curve)
        reaching = [size for size in sorted(curve) if size >= self.fewest and curve[size].mean >= best - margin]
        supported = curve[self.n_supported]
        if self.tolerance is not None or supported.mean < best - _DEFAULT_TOLERANCE * abs(best):
            return reaching[0]
        for size in reaching:
            if size >= self.n_supported or difference(curve[size], supported).interval()[0] >= -margin:
                return size
        # Only shorter lists reach it, and none is shown to be as good.
        return self.n_supported if supported.mean > curve[min(curve)].mean else reaching[0]

    def to_reach(self, curve: Curve) -> float:
        best, margin = self._best_and_margin(curve)
        return best - margin

    def _best_and_margin(self, curve: Curve) -> tuple[float, float]:
        base, best = curve[min(curve)], best_of(curve, self.fewest)
        if self.must_be_clear and difference(best, base).interval()[0] <= 0:
            best = base
        if self.tolerance is not None:
            return best.mean, self.tolerance * abs(best.mean)
        return best.mean, min(_DEFAULT_TOLERANCE * abs(best.mean), _GAIN_GIVEN_UP * max(best.mean - base.mean, 0))


def best_of(curve: Curve, fewest: int) -> FoldScores:
    return max((scores for size, scores in curve.items() if size >= fewest), key=lambda own: own.mean)
