"""Operations on a row of LANES floats, one lane per shuffle, written as LLVM vectors.

Each takes flat float32 arrays, and the index at which a row starts. LLVM lowers them to what the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..._utils.llvm_vectors import Vectors

LANES = 64
_ROW = ir.VectorType(ir.FloatType(), LANES)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _emit_add_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = Vectors(context, builder, signature, arguments, LANES)
    sums, to, values, start, factor = vectors.arguments
    scaled = builder.fmul(vectors.load(values, start, _ROW), vectors.repeat(factor), flags=["contract"])
    vectors.store(builder.fadd(vectors.load(sums, to, _ROW), scaled, flags=["contract"]), sums, to)


def _emit_add_square(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = Vectors(context, builder, signature, arguments, LANES)
    sums, to, values, start, weight, damping = vectors.arguments
    value = vectors.load(values, start, _ROW)
    lean = _larger(builder, builder.fmul(value, vectors.repeat(damping)), ir.Constant(_ROW, None))
    square = builder.fmul(builder.fmul(value, value), vectors.repeat(weight))
    damped = builder.fdiv(square, builder.fadd(lean, vectors.repeat(ir.FloatType()(1))))
    vectors.store(builder.fadd(vectors.load(sums, to, _ROW), damped), sums, to)


def _emit_keep_larger(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = Vectors(context, builder, signature, arguments, LANES)
    largest, to, values, start = vectors.arguments
    vectors.store(_larger(builder, vectors.load(largest, to, _ROW), vectors.load(values, start, _ROW)), largest, to)


def _emit_clear(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = Vectors(context, builder, signature, arguments, LANES)
    vectors.store(ir.Constant(_ROW, None), *vectors.arguments)


def _type_add_scaled(_: Any, sums: Any, to: Any, values: Any, start: Any, factor: Any) -> Any:
    """sums += factor x values"""
    return types.void(sums, types.int64, values, types.int64, types.float32), _emit_add_scaled


def _type_add_square(_: Any, sums: Any, to: Any, values: Any, start: Any, weight: Any, damping: Any) -> Any:
    """sums += weight x values² / (1 + max(damping x values, 0)): Bernstein's bound for a skewed sum."""
    return types.void(sums, types.int64, values, types.int64, types.float32, types.float32), _emit_add_square


def _type_keep_larger(_: Any, largest: Any, to: Any, values: Any, start: Any) -> Any:
    return types.void(largest, types.int64, values, types.int64), _emit_keep_larger


def _type_clear(_: Any, values: Any, start: Any) -> Any:
    return types.void(values, types.int64), _emit_clear


add_scaled = intrinsic(_type_add_scaled)
add_square = intrinsic(_type_add_square)
keep_larger = intrinsic(_type_keep_larger)
clear = intrinsic(_type_clear)
