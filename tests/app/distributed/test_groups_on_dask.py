import pytest

from densigraph.app.distributed.remote import placement_of
from densigraph.app.schema.errors import Refusal
from tests.app.distributed.test_dask_runs import afar
from tests.app.procedures.scenes import call
from tests.app.procedures.test_groups import GRAPHS, XY, assert_like_separate_runs, pairs, world


@pytest.mark.parametrize(("name", "config"), [("dbscan", XY), ("mst", GRAPHS[2]), ("auto", XY)])
def test_groups_on_dask_give_what_separate_runs_give(dask, name, config):
    with afar(dask.address) as workers:
        assert_like_separate_runs(world(1), name, config, workers)
        assert placement_of(workers)["ranOn"] == "dask"


def test_batches_and_fits_come_back_from_dask(dask):
    snapshot = pairs(g=[row // 1000 for row in range(70_000)])
    config = {"nodeProperty": "x", "eps": 1, "partitionBy": "g"}
    with afar(dask.address) as workers:
        table = call(snapshot, "dbscan", config, workers=workers).table
        assert placement_of(workers)["ranOn"] == "dask"
        assert table["cluster"].combine_chunks() == snapshot.node_property("g")
        new = {"nodes": [{"x": 0.5, "g": 42}]}
        assert (
            call(snapshot, "predict", config | new, workers=workers).table["cluster"][0].as_py()
            == 42
        )


def test_a_refusal_comes_back_from_dask(dask):
    snapshot = pairs(g=list("aabb"), w=[1, 1, 1, -1])
    with afar(dask.address) as workers, pytest.raises(Refusal, match='In the group "b"') as caught:
        call(snapshot, "mst", {"nodeWeight": "w", "partitionBy": "g"}, workers=workers)
    assert caught.value.field == "nodeWeight"
