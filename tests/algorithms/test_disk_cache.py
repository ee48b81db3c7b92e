"""The cache of compiled kernels: what it covers, and what happens when it cannot be used."""

import gc
import logging
import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from densigraph.algorithms.kernels import disk_cache
from densigraph.algorithms.kernels.jit import inline, kernel


def double(values):
    for place in range(len(values)):
        values[place] *= 2


def first(pair):
    return pair.a


def compiles(dtype=np.float64):
    """Whether a process that is new to `double` has to compile it."""
    fresh, values = kernel(double), np.arange(3, dtype=dtype)
    fresh(values)
    assert values.tolist() == [0, 2, 4]
    return bool(fresh.stats.cache_misses)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DENSIGRAPH_CACHE_DIR", str(tmp_path))
    disk_cache._warn_once.cache_clear()
    return tmp_path


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: stored[:900] + bytes([stored[900] ^ 1]) + stored[901:],
    ],
    ids=["emptied", "cut short", "one bit"],
)
def test_a_damaged_file_is_compiled_again_and_mended(folder, damage):
    assert compiles() and not compiles()
    [file] = folder.glob("*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert compiles() and not compiles()


def test_each_signature_has_a_file_of_its_own_so_processes_can_share_a_folder(folder):
    assert compiles(np.int32) and compiles(np.float64)
    assert len(list(folder.glob("*/*"))) == 2
    assert not compiles(np.int32) and not compiles(np.float64)


def test_a_stored_kernel_can_be_compiled_into_a_new_one(folder, monkeypatch):
    assert compiles()
    stored, values = kernel(double), np.ones(2)
    monkeypatch.setitem(globals(), "double", stored)
    kernel(lambda values: double(values))(values)
    assert values.tolist() == [2, 2]
    assert stored.stats.cache_hits and not stored.stats.cache_misses


def test_a_helper_is_compiled_once_for_all_constants(folder, monkeypatch):
    helper = inline(lambda number: 2 * number)
    monkeypatch.setitem(globals(), "double", helper)
    assert kernel(lambda: double(1) + double(20))() == 42
    assert len(helper.signatures) == 1
    assert gc.isenabled()


def test_a_named_tuple_whose_fields_have_moved_is_compiled_again(folder):
    for fields, expected in (("ab", 1), ("ba", 2)):
        pair = NamedTuple("Pair", [(name, int) for name in fields])
        assert kernel(first)(pair(1, 2)) == expected


def test_a_folder_that_cannot_be_written_names_the_setting_once(folder, monkeypatch, caplog):
    (folder / "file").touch()
    monkeypatch.setenv("DENSIGRAPH_CACHE_DIR", str(folder / "file" / "kernels"))
    monkeypatch.setattr(logging.getLogger("densigraph"), "propagate", True)
    assert compiles() and compiles()
    assert caplog.text.count("Set DENSIGRAPH_CACHE_DIR") == 1


def test_a_user_with_no_home_gets_no_folder_named_tilde(folder, monkeypatch):
    for name in ("DENSIGRAPH_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(folder)
    assert compiles()
    assert not list(folder.iterdir())


def test_importing_changes_no_setting_of_numba_and_writes_nothing(folder):
    script = (
        "import numba; before = dict(vars(numba.config)); "
        "import densigraph.algorithms.subclu, densigraph.algorithms.graphs.space; "
        "assert vars(numba.config) == before"
    )
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ)
    assert not list(folder.iterdir())
