"""Keeping the process's resident memory close to what it uses."""

import ctypes
import platform

import pyarrow as pa

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Let each thread reuse what another has freed. Call it before any thread starts.

    By default glibc and Arrow give threads heaps of their own, and each keeps its own peak.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        pa.set_memory_pool(pa.system_memory_pool())


def give_back() -> None:
    """Return freed memory to the system. The next run is a little slower, as it asks again."""
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
