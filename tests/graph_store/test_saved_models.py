from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

from densigraph.graph_store.backup import backup
from densigraph.graph_store.errors import InvalidData, NotFound
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.store import Store
from tests.graph_store.test_store import add, run_sql

ARRAYS = {
    "points": np.random.default_rng(0).normal(size=(2000, 384)).astype(np.float32),
    "columns": np.arange(6).reshape(2, 3).T,
    "mask": np.array([True, False]),
    "none": np.empty((0, 3)),
    "scalar": np.array(np.inf),
}
MODEL = SavedModel({"eps": np.inf, "names": ["Xánthi"]}, ARRAYS | {"ids": pa.array(["a", "b"])[1:]})


def save(store, name="m", model=MODEL):
    with store.write("g") as writer:
        writer.put_model(name, model)


def test_a_model_comes_back_whole_from_a_backup(store, folder, tmp_path):
    save(store)
    backup(folder, tmp_path / "copy")
    with closing(Store(tmp_path / "copy")) as restored:
        graph = restored.snapshot("g")
    model = graph.model("m")
    assert model.description == MODEL.description
    assert model.arrays["ids"].to_pylist() == ["b"]
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(model.arrays[name], array, strict=True)
    assert graph.nbytes > ARRAYS["points"].nbytes


def test_a_model_is_saved_with_its_labels_or_not_at_all(store):
    add(store, x=[1])
    with pytest.raises(InvalidData), store.write("g") as writer:
        writer.put_model("m", MODEL)
        writer.write_back(writer.snapshot, [0], {"x": pa.array([0])})
    store.evict(1)
    assert not store.snapshot("g").models


def test_models_are_replaced_and_dropped_and_go_with_their_graph(store, folder):
    for name in ("m", "other", "third"):
        save(store, name)
    save(store, "m", SavedModel({"run": 2}, {}))
    with store.write("g") as writer:
        writer.drop_model("other")
    store.evict(1)
    assert store.snapshot("g").model("m").description == {"run": 2}
    with pytest.raises(NotFound, match=r"no model named 'other'\. This graph has 'm', 'third'"):
        store.snapshot("g").model("other")
    store.drop("g")
    assert run_sql(folder, "SELECT count(*) FROM chunks") == [(0,)]


def test_other_writes_leave_a_model_alone(store, folder):
    save(store)
    model, chunks = store.snapshot("g").model("m"), "SELECT rowid FROM chunks WHERE owner = 'model'"
    before = run_sql(folder, chunks)
    add(store, _id=["a"])
    with store.write("g") as writer:
        writer.delete_node("a")
    assert store.snapshot("g").model("m") is model
    assert run_sql(folder, chunks) == before


def test_objects_and_bad_names_are_refused(store):
    with pytest.raises(TypeError, match="array of numbers"):
        save(store, model=SavedModel({}, {"objects": np.array([{}])}))
    with pytest.raises(InvalidData, match="cannot name a model"):
        save(store, "a/b")
