from contextlib import closing

import pytest

from tests.app.cli.conftest import command

__all__ = ["command"]


def started(folder):
    pytest.importorskip("distributed", reason="the extra densigraph[dask] is not installed")
    from benchmarks.dask_processes import DaskProcesses

    return closing(DaskProcesses(folder))


@pytest.fixture(scope="session")
def dask(tmp_path_factory):
    """A scheduler with two workers. A test leaves it with two."""
    with started(tmp_path_factory.mktemp("dask")) as processes:
        processes.workers = processes.add_workers(2)
        yield processes


@pytest.fixture
def idle_dask(tmp_path_factory):
    """A scheduler of the test's own, with no workers."""
    with started(tmp_path_factory.mktemp("dask")) as processes:
        yield processes
