"""The cores and memory that this process may use, inside a container or not."""

import math
import os
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """The cores that the process may run on, or its CPU quota rounded up if that is less."""
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for group in _groups("cpu", root, membership):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            cores.append(math.ceil(quota[0] / quota[1]))
    return min(count or 1 for count in cores)


def usable_memory(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """The machine's memory in bytes, or the tightest control group limit if that is less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _groups("memory", root, membership):
        limits += _numbers(group, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def _groups(controller: str, root: Path, membership: Path) -> list[Path]:
    """The folders of this process's control groups, v1 or v2, and of all that enclose them."""
    folders = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            folders += [root / controllers / level for level in (group, *group.parents)]
    return folders


def _numbers(group: Path, *names: str) -> list[int]:
    """The limits in those of the files that exist. `max` and -1 mean that there is none."""
    texts = [(group / name).read_text() for name in names if (group / name).exists()]
    return [int(word) for word in " ".join(texts).split() if word.isdigit()]
