"""Changes to one entry of an integer array that are safe while other threads change it too.

They order no other reads or writes, so what else a thread wrote is sure to be seen only after
the `Workers.map` has ended. An index must not be negative. Each costs several plain writes, and
far more if threads keep hitting one entry, so read first and skip those that would change nothing.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def compare_and_swap(_typing: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    """In a kernel, set `array[index]` to `value` if it holds `expected`, and say whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "monotonic"), 1)

    return types.boolean(array, types.int64, array.dtype, array.dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def atomic_min(_typing: Any, array: Any, index: Any, value: Any) -> Any:
    """In a kernel, lower `array[index]` to `value`, and return what it held."""
    return _update("min" if array.dtype.signed else "umin", array)


@intrinsic  # type: ignore[untyped-decorator]
def atomic_add(_typing: Any, array: Any, index: Any, value: Any) -> Any:
    """In a kernel, add `value` to `array[index]`, and return what it held."""
    return _update("add", array)


def _update(operation: str, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw(operation, address, arguments[2], "monotonic")

    return array.dtype(array, types.int64, array.dtype), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])
