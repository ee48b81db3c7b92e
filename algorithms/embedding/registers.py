"""A node's place as one vector register, for kernels.

The width is part of the array's type, so each width compiles to its own straight-line code.
Every sum is taken in a fixed order, and so is the same on every processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

Records = NDArray[np.void]
"""One record for each node, which holds its place as float32 numbers."""

_INT32 = ir.IntType(32)
_ALIGNMENT = 64


def new_records(count: int, dimensions: int) -> Records:
    """Places of zeros, as wide as the next power of two, none across a cache line's end."""
    width = max(8, 1 << (dimensions - 1).bit_length())
    room = np.zeros(4 * width * count + _ALIGNMENT, np.uint8)
    aligned = room[-room.ctypes.data % _ALIGNMENT :][: 4 * width * count]
    return aligned.view([("place", np.float32, width)])


def numbers_of(records: Records) -> NDArray[np.float32]:
    """A view of the records with a row for each."""
    numbers: NDArray[np.float32] = records["place"]
    return numbers


class _Register(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Register({width})")


@register_model(_Register)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, register: _Register) -> None:
        super().__init__(manager, register, ir.VectorType(ir.FloatType(), register.width))


def _pick(builder: ir.IRBuilder, vector: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(lanes))(lanes))


def _address(context: Any, builder: ir.IRBuilder, kind: Any, records: Any, node: Any) -> ir.Value:
    data = context.make_array(kind)(context, builder, records).data
    vector = ir.VectorType(ir.FloatType(), kind.dtype.size // 4)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [node])


@intrinsic  # type: ignore[untyped-decorator]
def read(_typing: Any, records: Any, node: Any) -> Any:
    """`read(records, node)`: the node's place."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, records, *values), align=4)

    return _Register(records.dtype.size // 4)(records, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def write(_typing: Any, records: Any, node: Any, place: Any) -> Any:
    """`write(records, node, place)`: the reverse of `read`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, records, *values[:2]), align=4)

    return types.void(records, types.int64, place), generate


@intrinsic  # type: ignore[untyped-decorator]
def minus(_typing: Any, one: Any, other: Any) -> Any:
    """`minus(one, other)`: `one - other`."""
    return one(one, other), lambda context, builder, signature, values: builder.fsub(*values)


@intrinsic  # type: ignore[untyped-decorator]
def plus_scaled(_typing: Any, total: Any, factor: Any, term: Any) -> Any:
    """`plus_scaled(total, factor, term)`: `total + factor * term`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(values[0].type(ir.Undefined), values[1], _INT32(0))
        factors = _pick(builder, first, [0] * total.width)
        return builder.fadd(values[0], builder.fmul(factors, values[2]))

    return total(total, types.float32, term), generate


@intrinsic  # type: ignore[untyped-decorator]
def length_sq(_typing: Any, offset: Any) -> Any:
    """`length_sq(offset)`: the sum of its squares."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, width = builder.fmul(values[0], values[0]), offset.width
        while width > 1:
            lanes, width = list(range(width)), width // 2
            halves = _pick(builder, sums, lanes[:width]), _pick(builder, sums, lanes[width:])
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, _INT32(0))

    return types.float32(offset), generate
