import os
import pickle
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Timer

import numpy as np
import pytest

from benchmarks import shapes
from densigraph.algorithms.errors import Cancelled
from densigraph.algorithms.kernels.union_find import flatten_span
from densigraph.algorithms.neighbours.search import distinct_neighbours, nearest_fitted
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.subclu import Search, subclu
from densigraph.algorithms.workers import Workers
from densigraph.app.distributed.payload import Payload
from densigraph.app.distributed.remote import placement_of, with_remote
from densigraph.app.schema.errors import Refusal, Unavailable
from densigraph.app.schema.settings import Settings
from tests.app.distributed import chores
from tests.servers import ROOT, answered, eventually


def afar(address, workers=None, **settings):
    settings = Settings(dask_scheduler=address, **{"dask_min_seconds": 0} | settings)
    return with_remote(workers or Workers(), settings)


def assert_same(ours, theirs):
    assert all(np.array_equal(one, other) for one, other in zip(ours, theirs, strict=True))


@contextmanager
def unused_address(protocol="tcp"):
    with socket.socket() as taken:  # bound but not listening, so that no one else has the port
        taken.bind(("127.0.0.1", 0))
        yield f"{protocol}://127.0.0.1:{taken.getsockname()[1]}"


@pytest.mark.parametrize(
    ("shape", "dimensions", "metric"),
    [
        (shapes.lattice, 2, "manhattan"),
        (shapes.duplicates, 8, "euclidean"),
        (shapes.heavy_tails, 3, "euclidean"),
        (shapes.embeddings, 70, "cosine"),
    ],
)
def test_every_search_gives_what_it_gives_here(dask, shape, dimensions, metric):
    points = shape(4000 if dimensions < 70 else 500, dimensions)
    space = PointSpace(points, metric)
    forest = space.forest(6, Workers())
    eps = np.quantile(forest.core_distance, 0.7)
    questions = [
        lambda workers: space.forest(6, workers),
        lambda workers: space.dbscan(eps, 7, workers),
        lambda workers: space.nearest(forest.core_distance < eps, workers),
        lambda workers: space.neighbours(points[:99] + 0.5, 3, workers),
    ]
    with afar(dask.address) as workers:
        for question in questions:
            assert_same(question(workers), question(Workers()))
    assert placement_of(workers)["ranOn"] == "dask"
    for counts in dask.client.run(chores.signatures).values():
        assert set(counts.values()) == {1}, counts


@pytest.mark.parametrize(
    ("size", "dtype", "metric"), [(10_500, np.float32, "cosine"), (700, np.float16, "manhattan")]
)
def test_the_neighbours_of_embed_are_those_found_here(dask, size, dtype, metric):
    vectors = shapes.embeddings(size, 24).astype(dtype)
    vectors[:40] = (
        vectors[0] + vectors[:40] / 500
    )  # so near each other that they are searched again
    new = np.vstack([vectors[:300], vectors[:300] + 0.01])
    here = distinct_neighbours(vectors, 12, metric, Workers())
    with afar(dask.address) as workers:
        assert_same(distinct_neighbours(vectors, 12, metric, workers).neighbours, here.neighbours)
    assert placement_of(workers)["ranOn"] == "dask"
    with afar(dask.address) as workers:
        there = nearest_fitted(here.fitted, new, 5, metric, workers)
    assert placement_of(workers)["ranOn"] == "dask"
    assert_same(there, nearest_fitted(here.fitted, new, 5, metric, Workers()))


def test_subspaces_give_what_they_give_here(dask):
    points, search = shapes.duplicates(1500, 4).round(), Search(2.0, 20)
    with afar(dask.address) as workers:
        there = subclu(points, search, workers)
    here = subclu(points, search, Workers())
    assert_same(there[:3], here[:3])
    assert there[3:] == here[3:] and len(here.row) and placement_of(workers)["ranOn"] == "dask"


def test_a_payload_names_its_kernels_and_repeats_nothing_resident():
    held, own = np.arange(9999.0), np.frombuffer(bytes(81), np.float64, offset=1)
    resident = Payload([held])
    shared = Payload((flatten_span, held, own, own), resident)
    assert len(pickle.dumps(shared)) < 600
    kernel, first, second, third = pickle.loads(pickle.dumps(shared)).copy(resident)
    assert kernel is flatten_span and first is held and second is third
    for array in (second, Payload(own).open()):
        assert array.flags.aligned and array.flags.writeable


def test_data_reaches_each_worker_once_and_then_leaves(dask):
    resident = np.arange(2e6)
    before = sum(dask.client.run(chores.fetched_bytes).values())
    with afar(dask.address) as workers:
        for _ in range(2):
            assert workers.spread(chores.look_up, resident, (), range(20)) == list(range(20))
            dask.client.amm.run_once()  # which drops the copies that no task wants
            time.sleep(0.2)
    # One worker was given it, and the other fetched it.
    fetched = sum(dask.client.run(chores.fetched_bytes).values()) - before
    assert round(fetched / resident.nbytes, 1) == 1
    stats = placement_of(workers)
    assert stats["workerCount"] == round(stats["bytesMoved"] / resident.nbytes, 1) == 2
    eventually(lambda: not any(dask.client.run(chores.held_keys).values()))


def test_blas_has_one_thread_on_a_worker(dask):
    with afar(dask.address) as workers:
        assert workers.spread(chores.blas_threads, None, (), [0]) == [{1}]


def test_a_large_run_starts_here_and_ends_there(dask):
    heard = []
    with ThreadPoolExecutor(2) as pool:
        local = Workers(pool, 2, on_progress=lambda _, share: heard.append(share))
        with afar(dask.address, local, dask_min_seconds=0.2) as workers:
            done_by = workers.spread(chores.sleep, None, (0.01,), range(200))
    assert done_by[0] == os.getpid() and done_by.count(os.getpid()) <= 6
    assert len(set(done_by)) == 3
    assert len({share for share in heard if 0.1 < share < 0.9}) > 2


def test_a_small_run_needs_no_scheduler():
    pytest.importorskip("distributed", reason="the extra densigraph[dask] is not installed")
    with unused_address() as address, afar(address, dask_min_seconds=5) as workers:
        PointSpace(shapes.blobs(5000, 2)).forest(5, workers)
    assert placement_of(workers) == {"ranOn": "local", "workerCount": 0, "bytesMoved": 0}


def test_cancelling_frees_the_workers(dask):
    local = Workers(on_progress=lambda _, share: share and local.stop.set())
    with pytest.raises(Cancelled), afar(dask.address, local) as workers:
        workers.spread(chores.sleep, None, (0.2,), range(2000))
    eventually(lambda: not any(dask.client.processing().values()), 10)


def test_killing_a_worker_changes_nothing(dask):
    space = PointSpace(shapes.embeddings(3000, 64))

    def kill_once(_, share):
        if share > 0.3 and len(dask.workers) == 2:
            dask.remove(dask.workers.pop())

    with afar(dask.address, Workers(on_progress=kill_once)) as workers:
        forest = space.forest(5, workers)
    assert len(dask.workers) == 1
    dask.workers += dask.add_workers(1)
    assert_same(forest, space.forest(5, Workers()))


def test_a_run_outlives_all_its_workers_and_all_their_data(idle_dask, tmp_path):
    [first] = idle_dask.add_workers(1)

    def replace():
        first.wait()
        eventually(lambda: not idle_dask.client.nthreads())
        idle_dask.add_workers(1)

    with ThreadPoolExecutor(1) as pool, afar(idle_dask.address, dask_timeout=120) as workers:
        pool.submit(replace)
        found = workers.spread(chores.die_once, np.arange(9), (tmp_path / "died",), range(9))
    assert found == list(range(9)) and first.returncode == -9


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
def test_an_unreachable_scheduler_is_named(protocol):
    pytest.importorskip("distributed", reason="the extra densigraph[dask] is not installed")
    with (
        unused_address(protocol) as address,
        pytest.raises(Unavailable, match=f"scheduler at {address} cannot be reached"),
        afar(address, dask_timeout=0.3) as workers,
    ):
        workers.spread(chores.sleep, None, (0,), [0])


def test_no_workers_other_code_and_a_lost_scheduler_are_each_named(idle_dask, tmp_path):
    def refused(cause, seconds):
        with (
            pytest.raises(Refusal, match=cause),
            afar(idle_dask.address, dask_timeout=seconds) as workers,
        ):
            workers.spread(chores.sleep, None, (0,), [0])

    refused("no running worker for 1 s", 1)
    shutil.copytree(ROOT / "densigraph", tmp_path / "densigraph")
    with (tmp_path / "densigraph/algorithms/dbscan.py").open("a") as source:
        source.write("# the same version number, and other code\n")
    [other] = idle_dask.add_workers(1, source=tmp_path)
    refused(r"worker tcp://127.0.0.1:\d+ has another version: Densigraph's source is", 20)
    idle_dask.remove(other)
    idle_dask.client.close()
    Timer(0.5, idle_dask.scheduler.kill).start()
    refused("cannot be reached", 2)


def test_a_scheduler_needs_the_extra(monkeypatch):
    monkeypatch.setattr("densigraph.app.distributed.remote.find_spec", lambda name: None)
    with pytest.raises(Refusal, match=r"densigraph\[dask\]"), afar("tcp://127.0.0.1:1"):
        pass


def test_the_service_says_where_a_run_went(dask, serve, api):
    nodes = [{"_id": n, "v": v} for n, v in enumerate(shapes.duplicates(600, 3).tolist())]
    server = serve(dask_scheduler=dask.address, dask_min_seconds=0, ready=False)
    for procedure, config in (("hdbscan", {}), ("dbscan", {"eps": 3}), ("subclu", {"eps": 3})):
        path, body = f"/v1/algo/{procedure}/run", {"nodes": nodes, "nodeProperty": "v"} | config
        here, there = (answered(each.post(path, json=body)) for each in (api, server.api))
        assert there["rows"] == here["rows"]
        assert there["stats"]["ranOn"] == "dask" and "ranOn" not in here["stats"]
