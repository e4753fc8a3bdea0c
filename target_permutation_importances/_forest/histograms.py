"""Fill and scan the histograms of eight candidate columns at once.

A histogram is `BINS` x `LANES` int64 cells, one lane per candidate. A cell packs three sums so that one
addition updates them all: rows (bits 0-15), weight (bits 16-31) and weighted target (bits 32-63, signed).
The forest's copy of the data holds offsets: a bin's code times `LANES`, which is where its row of cells starts.

The scan is written as LLVM vector operations, because numba does not vectorise it on its own. LLVM lowers
them to whatever the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .._data.binned import BINS
from .._utils.arrays import Array
from .._utils.jit import inlined, uncounted
from .._utils.llvm_vectors import Vectors
from .._utils.private_apis import numba_code_generation

cgutils = numba_code_generation()

LANES = 8
CELLS = BINS * LANES
MAX_TREE_WEIGHT = 0xFFFF
MAX_TARGET_SUM = 2**30

_INT32, _INT64, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_INT32S, _INT64S, _FLOATS = (ir.VectorType(scalar, LANES) for scalar in (_INT32, _INT64, _FLOAT))


@inlined
def pack(weight: int, target: int) -> int:
    return ((weight * target) << 32) + (weight << 16) + 1


@inlined
def weight_of(cell: int) -> int:
    return (cell >> 16) & 0xFFFF


@inlined
def target_of(cell: int) -> int:
    return cell >> 32


@uncounted
def fill(cells: Array, offsets: Array, columns: Array, rows: Array, packed: Array) -> None:
    """Add rows to one histogram. Indices are unsigned, which spares a check for negative ones."""
    a, b, c, d = offsets[columns[0]], offsets[columns[1]], offsets[columns[2]], offsets[columns[3]]
    e, f, g, h = offsets[columns[4]], offsets[columns[5]], offsets[columns[6]], offsets[columns[7]]
    for i in range(len(rows)):
        row, value = rows[i], packed[i]
        cells[np.uint64(a[row])] += value
        cells[np.uint64(b[row]) + np.uint64(1)] += value
        cells[np.uint64(c[row]) + np.uint64(2)] += value
        cells[np.uint64(d[row]) + np.uint64(3)] += value
        cells[np.uint64(e[row]) + np.uint64(4)] += value
        cells[np.uint64(f[row]) + np.uint64(5)] += value
        cells[np.uint64(g[row]) + np.uint64(6)] += value
        cells[np.uint64(h[row]) + np.uint64(7)] += value


class _Vectors(Vectors):
    """Operations on the rows of a histogram."""

    def variable(self, kind: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, ir.Constant(kind, None))

    def put(self, value: Any, data: Any, row: Any) -> None:
        self.store(value, data, self.builder.mul(row, row.type(LANES)))

    def take(self, data: Any, row: Any, kind: Any) -> Any:
        """Load a row and leave zeros, so that the buffer is ready for the next node."""
        value = self.load(data, self.builder.mul(row, row.type(LANES)), kind)
        self.put(ir.Constant(kind, None), data, row)
        return value

    def advance(self, running: Any, cells: Any, squares: Any, index: Any, mean: Any) -> tuple[Any, Any, Any]:
        """Move a bin to the left side: its rows, its weight, and its squared excess over all targets."""
        emit = self.builder
        left = emit.add(emit.load(running), self.take(cells, index, _INT64S))
        emit.store(left, running)
        low = emit.trunc(left, _INT32S)
        weight = emit.sitofp(emit.lshr(low, self.repeat(_INT32(16))), _FLOATS)
        target = emit.sitofp(emit.trunc(emit.lshr(left, self.repeat(_INT64(32))), _INT32S), _FLOATS)
        excess = emit.fsub(target, emit.fmul(weight, self.repeat(mean)))
        squared = emit.fadd(emit.fmul(excess, excess), self.take(squares, index, _FLOATS))
        return emit.and_(low, self.repeat(_INT32(0xFFFF))), weight, squared


def _emit_carry(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = _Vectors(context, builder, signature, arguments, LANES)
    cells, squares, n_bins, mean = vectors.arguments
    running = vectors.variable(_INT64S)
    with cgutils.for_range(builder, n_bins) as loop:
        vectors.put(vectors.advance(running, cells, squares, loop.index, mean)[2], squares, loop.index)


def _emit_scan(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = _Vectors(context, builder, signature, arguments, LANES)
    cells, squares, n_bins, mean, total_weight, fewest, most, gains, bins = vectors.arguments
    running, best_gain, best_bin = (vectors.variable(kind) for kind in (_INT64S, _FLOATS, _INT32S))
    with cgutils.for_range(builder, n_bins) as loop:
        rows, weight, squared = vectors.advance(running, cells, squares, loop.index, mean)
        gain = builder.fdiv(squared, builder.fmul(weight, builder.fsub(vectors.repeat(total_weight), weight)))
        allowed = builder.and_(
            builder.icmp_signed(">=", rows, vectors.repeat(fewest)),
            builder.icmp_signed("<=", rows, vectors.repeat(most)),
        )
        gain = builder.select(allowed, gain, ir.Constant(_FLOATS, None))
        so_far = builder.load(best_gain)
        better = builder.fcmp_ordered(">", gain, so_far)
        this_bin = vectors.repeat(builder.trunc(loop.index, _INT32))
        builder.store(builder.select(better, gain, so_far), best_gain)
        builder.store(builder.select(better, this_bin, builder.load(best_bin)), best_bin)
    vectors.put(builder.load(best_gain), gains, _INT64(0))
    vectors.put(builder.load(best_bin), bins, _INT64(0))


def _type_carry(_: Any, cells: Any, squares: Any, n_bins: Any, mean: Any) -> Any:
    """Empty the histogram of one target into `squares`, for the scan of the last target to add."""
    return types.void(cells, squares, types.int64, types.float32), _emit_carry


def _type_scan(
    _: Any,
    cells: Any,
    squares: Any,
    n_bins: Any,
    mean: Any,
    weight: Any,
    fewest: Any,
    most: Any,
    gains: Any,
    bins: Any,
) -> Any:
    """Empty a histogram, and write each lane's best bin and its gain per unit of the node's weight.

    A split must leave between `fewest` and `most` rows on its left. A lane without one gets gain 0.
    """
    scalars = (types.int64, types.float32, types.float32, types.int32, types.int32)
    return types.void(cells, squares, *scalars, gains, bins), _emit_scan


carry = intrinsic(_type_carry)
scan = intrinsic(_type_scan)
