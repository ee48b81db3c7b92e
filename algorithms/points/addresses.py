"""Calling a kernel by its address, so that it is compiled once and only if a run needs it.

numba compiles a kernel's callees into it, even those of a branch that is never taken.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from densigraph.algorithms.kernels.lanes import operation

NO_ADDRESS = 0


def address_of(function: Callable[..., int], *arguments: object) -> int:
    """Where this process has a kernel that returns an integer, compiled for such arguments."""
    dispatcher, signature = cast(Any, function), tuple(map(numba.typeof, arguments))
    if signature not in dispatcher.overloads:
        dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@operation(lambda *arguments: types.int64)
def call_at(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    """`call_at(address, *arguments)`. Nothing checks that their types are those of `address_of`."""
    convention, kinds = context.call_conv, signature.args[1:]
    function = builder.inttoptr(
        values[0], convention.get_function_type(types.int64, kinds).as_pointer()
    )
    status, result = convention.call_function(builder, function, types.int64, kinds, values[1:])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
