"""numba's options, as the two decorators that every compiled function uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from densigraph.algorithms.kernels.compiler import Compiler, Dispatcher
from densigraph.algorithms.kernels.disk_cache import DiskCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL. The caller brings every array.

    It cannot allocate, and so its slices and calls pay for no reference counts. It may use the
    functions and constants of its own folder, of this one and of `arrays.py`, and no others:
    see `disk_cache`.
    """
    compiled = _compiled(function)
    compiled._cache = DiskCache(function)  # where `cache=True` would put numba's own
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper of kernels into each of its callers. Python cannot call it."""
    return cast(Function, _compiled(function, forceinline=True, no_cpython_wrapper=True))


def _compiled(function: Callable[..., Any], **options: object) -> Any:
    options |= {"nopython": True, "nogil": True, "error_model": "numpy"}
    options |= {"no_cfunc_wrapper": True, "_nrt": False}
    return Dispatcher(function, targetoptions=options, pipeline_class=Compiler)
