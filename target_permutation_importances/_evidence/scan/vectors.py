"""Operations on a row of LANES floats, one lane per shuffle, written as LLVM vectors.

Each takes flat float32 arrays, and the index at which a row starts. LLVM lowers them to what the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..._utils.llvm_vectors import Vectors

LANES, QUARTET = 64, 4
_ROW = ir.VectorType(ir.FloatType(), LANES)
_QUARTET = ir.VectorType(ir.DoubleType(), QUARTET)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _emit_add_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = Vectors(context, builder, signature, arguments, LANES)
    sums, to, values, start, factor = vectors.arguments
    scaled = builder.fmul(vectors.load(values, start, _ROW), vectors.repeat(factor), flags=["contract"])
    vectors.store(builder.fadd(vectors.load(sums, to, _ROW), scaled, flags=["contract"]), sums, to)


def _emit_add_square(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = Vectors(context, builder, signature, arguments, LANES)
    sums, to, values, start, weight, lean, tails = vectors.arguments
    one = vectors.repeat(ir.FloatType()(1))
    value = vectors.load(values, start, _ROW)
    square = builder.fmul(value, value)

    before = builder.block
    with builder.if_then(builder.fcmp_ordered(">", tails, ir.FloatType()(0))):  # Roots are slow, and seldom needed.
        square_root = builder.module.declare_intrinsic(f"llvm.sqrt.v{LANES}f32", fnty=ir.FunctionType(_ROW, [_ROW]))
        widened = builder.call(square_root, [builder.fadd(one, builder.fmul(square, vectors.repeat(tails)))])
        with_root = builder.block
    root = builder.phi(_ROW)
    root.add_incoming(one, before)
    root.add_incoming(widened, with_root)

    leaning = _larger(builder, builder.fmul(value, vectors.repeat(lean)), ir.Constant(_ROW, None))
    damped = builder.fdiv(builder.fmul(square, vectors.repeat(weight)), builder.fadd(leaning, root))
    vectors.store(builder.fadd(vectors.load(sums, to, _ROW), damped), sums, to)


def _emit_add_quartet(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vectors = Vectors(context, builder, signature, arguments, QUARTET)
    sums, to, values, start = vectors.arguments
    vectors.store(builder.fadd(vectors.load(sums, to, _QUARTET), vectors.load(values, start, _QUARTET)), sums, to)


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


def _type_add_square(_: Any, sums: Any, to: Any, values: Any, start: Any, weight: Any, lean: Any, tails: Any) -> Any:
    """sums += weight x values² / (max(lean x values, 0) + sqrt(1 + max(tails, 0) x values²)), as `damped_square`"""
    return types.void(sums, types.int64, values, types.int64, *[types.float32] * 3), _emit_add_square


def _type_add_quartet(_: Any, sums: Any, to: Any, values: Any, start: Any) -> Any:
    """sums += values, for QUARTET float64s in place of a row of lanes"""
    return types.void(sums, types.int64, values, types.int64), _emit_add_quartet


def _type_keep_larger(_: Any, largest: Any, to: Any, values: Any, start: Any) -> Any:
    return types.void(largest, types.int64, values, types.int64), _emit_keep_larger


def _type_clear(_: Any, values: Any, start: Any) -> Any:
    return types.void(values, types.int64), _emit_clear


add_scaled = intrinsic(_type_add_scaled)
add_square = intrinsic(_type_add_square)
keep_larger = intrinsic(_type_keep_larger)
clear = intrinsic(_type_clear)
add_quartet = intrinsic(_type_add_quartet)
