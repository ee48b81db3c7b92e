"""numba's options, and the disk cache of compiled kernels.

numba notices an edit only in a kernel's own file. So the cache folder is named by a hash of
all the code that a kernel may call: its own folder and this one. A kernel calls no others.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


def cache_root() -> Path:
    """The folder of compiled kernels: `DENSIGRAPH_CACHE_DIR`, or the user's cache folder."""
    return Path(os.environ.get("DENSIGRAPH_CACHE_DIR") or user_cache_path("densigraph"))


@cache
def _cache_folder(package: Path) -> Path:
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for folder in (Path(__file__).parent, package):
        for source in sorted(folder.glob("*.py")):
            digest.update(source.read_bytes())
    return cache_root() / f"{package.name}-{digest.hexdigest()[:16]}"


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    def get_cache_path(self) -> str:
        return str(_cache_folder(Path(self._py_file).parent))


numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}._Locator,UserWideCacheLocator"


def _compiled(function: Function, **options: object) -> Function:
    jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    return cast(Function, jit(function))


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL. The caller brings every array.

    It cannot allocate, and so its slices and calls pay for no reference counts.
    """
    return _compiled(function, cache=True, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a helper of kernels into each of its callers. Python cannot call it."""
    return _compiled(function, forceinline=True, _nrt=False, no_cpython_wrapper=True)
