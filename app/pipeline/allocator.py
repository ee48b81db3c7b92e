"""Keeping the process's resident memory close to what it uses."""

import ctypes
import os
import platform
import re
from contextlib import suppress
from mmap import MADV_DONTNEED, PAGESIZE
from pathlib import Path

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LEAST_MAPPED, _LARGEST_IN_HEAP = 256 << 10, 32 << 20
_UNCHANGED_LIBRARY_PART = re.compile(
    rb"^(\w+)-(\w+) r-[x-]p .*\.so[.\d]*\n(?:[A-Z].*\n)*?Anonymous: +0 kB$", re.MULTILINE
)
"""In /proc/self/smaps, a read-only part of a shared library with no page that differs from it."""


def share_one_heap() -> None:
    """Let each thread reuse what another has freed. Call it before pyarrow is imported.

    By default glibc and Arrow give threads heaps of their own, and each keeps its own peak.
    Importing pyarrow starts a thread, and fixes the pool that Arrow's own code allocates from.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"


def keep_freed_memory(most: int = _LARGEST_IN_HEAP) -> None:
    """Keep freed arrays of up to 32 MiB for reuse, and `most` bytes at the top of the heap.

    Faulting an array's pages in again can take several times as long as the work on it.
    """
    _set_thresholds(_LARGEST_IN_HEAP, most)


def keep_no_freed_memory() -> None:
    """Give each new array of 256 KiB or more its own mapping, which goes when the array does.

    The heap then stops growing. It otherwise can without bound, as glibc does not reuse the hole
    that one of Arrow's aligned buffers leaves between two small objects for another of its size.
    """
    _set_thresholds(_LEAST_MAPPED, _LEAST_MAPPED)


def _set_thresholds(mapped: int, trimmed: int) -> None:
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, mapped)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, trimmed)


def give_back() -> None:
    """Return freed memory to the system. The next run is a little slower, as it asks again."""
    import pyarrow as pa  # not at the top, for the sake of `share_one_heap`

    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def release_library_pages() -> None:
    """Let go of the libraries' pages. The system maps a page again when it is next used.

    Starting touches much code that never runs again, above all the compiler's.
    """
    if _GLIBC:
        with suppress(OSError):
            for part in _UNCHANGED_LIBRARY_PART.finditer(Path("/proc/self/smaps").read_bytes()):
                start, end = (int(address, 16) for address in part.groups())
                _GLIBC.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), MADV_DONTNEED)


def resident_bytes() -> int:
    """The memory that the process has in RAM, or 0 on a system that does not say."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * PAGESIZE
    except OSError:
        return 0
