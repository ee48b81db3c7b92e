import pytest

from densigraph.algorithms.machine import usable_cores, usable_memory

GIB = 1 << 30


def machine(tmp_path, membership, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    (tmp_path / "membership").write_text(membership)
    return usable_cores(tmp_path, tmp_path / "membership"), usable_memory(
        tmp_path, tmp_path / "membership"
    )


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/\n", {"cpu.max": "50000 100000", "memory.max": GIB}),
        (
            "0::/pod/box\n",
            {
                "pod/cpu.max": "100000 100000",
                "pod/memory.max": GIB,
                "pod/box/cpu.max": "max 100000",
                "pod/box/memory.max": 2 * GIB,
            },
        ),
        (
            "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 100000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": GIB,
            },
        ),
    ],
    ids=["v2", "v2 nested", "v1"],
)
def test_a_containers_limits_are_followed(tmp_path, membership, files):
    assert machine(tmp_path, membership, files) == (1, GIB)


def test_with_no_limit_the_machine_is_the_limit(tmp_path):
    files = {
        "cpu.max": "max 100000",
        "memory.max": "max",
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
    }
    absent = tmp_path / "absent"
    whole = usable_cores(absent, absent), usable_memory(absent, absent)
    assert machine(tmp_path, "1:cpu:/\n0::/\n", files) == whole
