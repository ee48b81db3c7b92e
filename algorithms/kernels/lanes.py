"""Sixteen numbers at once, for kernels: LLVM's vectors as a numba type.

LLVM maps them to the processor's own registers (AVX-512, AVX2, NEON). Arithmetic rounds as
it does on single numbers, and a single number beside lanes stands for sixteen copies of it.
A comparison gives an integer with one bit for each lane. None of this runs outside a kernel.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

LANES = 16

Lanes = Any
"""A value that only numba can type."""
Emitter = Callable[..., ir.Value]

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        vector = ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES)
        super().__init__(manager, lanes, vector)


def _lanes_among(*arguments: types.Type) -> LanesType | None:
    return next((argument for argument in arguments if isinstance(argument, LanesType)), None)


def _copies(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    vector = ir.VectorType(number.type, LANES)(ir.Undefined)
    first = builder.insert_element(vector, number, _INT32(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_INT32, LANES)(None))


def call_intrinsic(
    builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value
) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _float_call(builder: ir.IRBuilder, name: str, *values: ir.Value) -> ir.Value:
    vector = values[0].type
    return call_intrinsic(
        builder, f"llvm.{name}.v{LANES}{vector.element.intrinsic_name}", vector, *values
    )


def define(function: Any, result: Callable[..., Any], lower: Emitter, *overloads: Any) -> Any:
    """Teach numba `function`: `result` types a call, and `lower` emits its instructions."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: object) -> Any:
            returned = result(*arguments)
            return returned and returned(*map(types.unliteral, arguments))

    infer_global(function, types.Function(Template))
    for overload in overloads or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *overload)(lower)
    return function


def operation(result: Callable[..., Any]) -> Callable[[Emitter], Callable[..., Any]]:
    """Define a function of kernels by the Python function that emits its instructions."""
    return lambda lower: define(lower, result, lower)


def _spread(context: Any, builder: ir.IRBuilder, kinds: Any, values: Any) -> list[ir.Value]:
    """The values as lanes of one type."""
    lanes = _lanes_among(*kinds)
    assert lanes
    return [
        value
        if kind == lanes
        else _copies(builder, context.cast(builder, value, kind, lanes.dtype))
        for kind, value in zip(kinds, values, strict=True)
    ]


def lanewise(emit: Emitter) -> Callable[..., Any]:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return emit(builder, *_spread(context, builder, signature.args, values))

    return operation(_lanes_among)(lower)


def _compare(builder: ir.IRBuilder, relation: str, left: ir.Value, right: ir.Value) -> ir.Value:
    whole = isinstance(left.type.element, ir.IntType)
    return (builder.icmp_signed if whole else builder.fcmp_ordered)(relation, left, right)


def _define_operator(function: Any, instruction: str) -> None:
    """`instruction` is LLVM's for integers, or a relation such as `<`."""
    arithmetic = instruction.isalpha()

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        left, right = _spread(context, builder, signature.args, values)
        if arithmetic:
            prefix = "" if isinstance(left.type.element, ir.IntType) else "f"
            return getattr(builder, prefix + instruction)(left, right)
        flags = _compare(builder, instruction, left, right)
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _INT64)

    def result(*arguments: types.Type) -> Any:
        lanes = _lanes_among(*arguments)
        return lanes if arithmetic else lanes and types.int64

    define(function, result, lower, (LanesType, LanesType), (LanesType, types.Number))


_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")
_define_operator(operator.lt, "<")
_define_operator(operator.le, "<=")
_define_operator(operator.eq, "==")

lesser = lanewise(lambda builder, a, b: builder.select(_compare(builder, "<", a, b), a, b))
greater = lanewise(lambda builder, a, b: builder.select(_compare(builder, ">", a, b), a, b))
absolute = lanewise(lambda builder, a: _float_call(builder, "fabs", a))
square_root = lanewise(lambda builder, a: _float_call(builder, "sqrt", a))


@operation(lambda number: LanesType(types.unliteral(number)))
def copies(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`copies(number)`: the number in every lane."""
    return _copies(builder, values[0])


@operation(lambda lanes: LanesType(types.int32))
def truncated(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`truncated(lanes)`: floats as the 32-bit integers next towards zero."""
    return builder.fptosi(values[0], ir.VectorType(_INT32, LANES))


@operation(lambda lanes: LanesType(types.float64))
def floated(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`floated(lanes)`: integers as float64."""
    return builder.sitofp(values[0], ir.VectorType(ir.DoubleType(), LANES))


@lanewise
def pair_products(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """`pair_products(left, right)`: the dot product of the two 16-bit halves of each integer."""
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    product = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (left, right)))
    picks = (ir.VectorType(_INT32, LANES)(list(range(odd, 2 * LANES, 2))) for odd in (0, 1))
    return builder.add(*(builder.shuffle_vector(product, product, pick) for pick in picks))


@operation(lambda bits, chosen, other: _lanes_among(chosen, other))
def where(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`where(bits, chosen, other)`: `chosen` in the lanes whose bit is set."""
    flags = builder.bitcast(builder.trunc(values[0], ir.IntType(LANES)), _FLAGS)
    return builder.select(flags, *_spread(context, builder, signature.args[1:], values[1:]))


@operation(lambda lanes, index: lanes.dtype)
def lane(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`lane(lanes, index)`: one number."""
    return builder.extract_element(*values)


def _folded(relation: str) -> Callable[..., Any]:
    """The operation that gives the number which stands in `relation` to all other lanes."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        lanes = values[0]
        while half := lanes.type.count // 2:
            picks = (ir.VectorType(_INT32, half)([*range(at, at + half)]) for at in (0, half))
            one, other = (builder.shuffle_vector(lanes, lanes, pick) for pick in picks)
            lanes = builder.select(_compare(builder, relation, one, other), one, other)
        return builder.extract_element(lanes, _INT32(0))

    return operation(lambda lanes: lanes.dtype)(lower)


least_lane, greatest_lane = _folded("<"), _folded(">")


@operation(lambda bits: types.int64)
def first_lane(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`first_lane(bits)`: the lowest lane whose bit is set."""
    return builder.cttz(values[0], cgutils.true_bit)


@operation(lambda bits: types.int64)
def lane_count(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`lane_count(bits)`: how many bits are set."""
    return builder.ctpop(values[0])


def address(context: Any, builder: ir.IRBuilder, kind: Any, array: Any, index: Any) -> ir.Value:
    """The address of a row's first number, or of a flat array's element."""
    index = builder.sext(index, _INT64)
    indices = [index] + [_INT64(0)] * (kind.ndim - 1)
    array = context.make_array(kind)(context, builder, array)
    checked = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, array, indices, boundscheck=checked)


@operation(lambda array, index: LanesType(array.dtype))
def load(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`load(array, index)`: a row of `LANES` columns, or the run at `index` of a flat array."""
    pointer = address(context, builder, signature.args[0], *values)
    vector = context.get_value_type(signature.return_type)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)


class _WholeStore(ir.StoreInstr):  # type: ignore[misc]
    """A volatile store, which llvmlite cannot write by itself.

    Where only some lanes change, LLVM would make a plain store a masked one. With AVX2 that is
    slower, and on some of AMD's processors many times so.
    """

    def descr(self, text: list[str]) -> None:
        super().descr(text)
        text[-1] = text[-1].replace("store", "store volatile", 1)


@operation(lambda array, index, lanes: types.void if lanes.dtype == array.dtype else None)
def store(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`store(array, index, lanes)`: the reverse of `load`."""
    pointer = address(context, builder, signature.args[0], *values[:2])
    pointer = builder.bitcast(pointer, values[2].type.as_pointer())
    builder.store(values[2], pointer, align=1).__class__ = _WholeStore
    return context.get_dummy_value()


@operation(lambda array, indices: LanesType(array.dtype))
def gather(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`gather(array, indices)`: the elements of a flat array that the lanes name."""
    gathered = context.get_value_type(signature.return_type)(ir.Undefined)
    for place in map(_INT32, range(LANES)):
        index = builder.extract_element(values[1], place)
        number = builder.load(address(context, builder, signature.args[0], values[0], index))
        gathered = builder.insert_element(gathered, number, place)
    return gathered


@operation(lambda array, row, column: array.dtype)
def item(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`item(array, row, column)`: indexing with no test for negative indexes."""
    pointer = address(context, builder, signature.args[0], *values[:2])
    return builder.load(builder.gep(pointer, [values[2]]))
