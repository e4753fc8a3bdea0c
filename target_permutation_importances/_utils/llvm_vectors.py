"""Shorthand for emitting vector operations in a numba intrinsic."""

from typing import Any

from llvmlite import ir
from numba import types


class Vectors:
    """`arguments` are those of the intrinsic, with each array replaced by the address of its data."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, n_lanes: int) -> None:
        self.builder = builder
        self.n_lanes = n_lanes
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def repeat(self, scalar: Any) -> Any:
        blank = ir.Constant(ir.VectorType(scalar.type, self.n_lanes), None)
        first = self.builder.insert_element(blank, scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), self.n_lanes), None))

    def load(self, data: Any, start: Any, kind: Any) -> Any:
        return self.builder.load(self._address(data, start, kind), align=4)

    def store(self, value: Any, data: Any, start: Any) -> None:
        self.builder.store(value, self._address(data, start, value.type), align=4)

    def _address(self, data: Any, start: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(data, [start]), kind.as_pointer())
