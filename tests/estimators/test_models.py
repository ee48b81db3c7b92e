"""Running again tomorrow, in the library: lasting labels, new nodes, reasons and files."""

import pickle
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from densigraph import DBSCAN, HDBSCAN, AutoHDBSCAN
from densigraph.model_file import read_model, write_model

RANDOM = np.random.default_rng(0)
X = np.repeat([[0.1, 1.0], [1.0, 0.1], [1.0, 1.0]], [40, 30, 20], axis=0)
X += RANDOM.normal(scale=0.03, size=X.shape)
NEW = np.vstack([X[::7] + 0.01, [[-1, -1]]])


def frame(**places):
    index = [f"{name}{n}" for name, xs in places.items() for n in range(len(xs))]
    return pd.DataFrame({"x": np.concatenate(list(places.values()), dtype=float)}, index)


def test_a_refit_keeps_labels_and_never_gives_one_to_another_cluster(tmp_path):
    model = DBSCAN(1, min_samples=2).fit(frame(a=[0, 1, 2], b=[10, 11]))
    model.refit(frame(c=[20, 21, 22, 23], a=[0, 1]))
    assert model.labels_.tolist() == [2, 2, 2, 2, 0, 0]
    assert [tuple(change) for change in model.changes_] == [
        (0, "changed", 2, 0, 1, []),
        (1, "gone", 0, 0, 2, []),
        (2, "new", 4, 4, 0, []),
    ]
    model.refit(frame(a=[0, 1])).save(tmp_path / "model")
    model = DBSCAN.load(tmp_path / "model").refit(frame(b=[10, 11, 12], a=[0, 1]))
    assert model.labels_.tolist() == [3, 3, 3, 0, 0]
    assert model.predict(frame(new=[11.5, 50, 0.5])).tolist() == [3, -1, 0]
    assert model.explain(frame(b=[10]).index[0]).cluster == 3
    assert model.fit(frame(b=[10, 11])).labels_.tolist() == [0, 0]
    assert not hasattr(model, "changes_")


def test_arrays_are_matched_by_the_ids_given_and_unusable_rows_stay_marked():
    model = HDBSCAN(10).refit(X, ids=range(90))
    kept = np.arange(89, 24, -1)
    later = np.vstack([X[kept], [[np.nan, 0]]])
    expected = [*model.labels_[kept].tolist(), -3]
    assert model.refit(later, [*kept, "gap"]).labels_.tolist() == expected
    assert model.cluster_ids_.tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (None, "Give ids"),
        ([1, 2], "one id for each of the 90"),
        ([7] * 90, "7 is given to several"),
    ],
)
def test_a_refit_that_cannot_match_rows_changes_nothing(ids, message):
    model = HDBSCAN(10).refit(X, range(90))
    with pytest.raises(ValueError, match=message):
        model.refit(X, ids)
    assert model.changes_[0].change == "new"
    with pytest.raises(ValueError, match="last fit had no ids"):
        model.fit(X).refit(X, range(90))


@pytest.mark.parametrize(
    "model", [DBSCAN(1.0, min_samples=3), HDBSCAN(10, min_samples=2)], ids=repr
)
def test_a_point_midway_between_clusters_joins_the_earliest_row_in_any_batch(model):
    grid = np.indices((29, 29)).reshape(2, -1).T
    in_gap = (grid % 6 == 5).sum(axis=1)
    fitted, new = grid[in_gap == 0], grid[in_gap == 1]
    expected = model.fit(fitted).labels_[cdist(new, fitted).argmin(axis=1)].tolist()
    assert model.predict(np.tile(new, (11, 1))).tolist() == expected * 11
    assert [model.predict([point])[0] for point in new[:40]] == expected[:40]


def cliques(kind=nx.Graph):
    graph = kind()
    for name, size in (("a", 13), ("b", 12)):
        graph.add_edges_from(nx.complete_graph([(name, n) for n in range(size)]).edges, w=1.0)
    return graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize(
    "model",
    [HDBSCAN(4), HDBSCAN(4, weight="w"), DBSCAN(0.6, metric="structural"), AutoHDBSCAN()],
    ids=repr,
)
def test_new_nodes_of_a_graph_join_their_neighbours(model, kind, tmp_path):
    graph = cliques(kind)
    model.fit(graph).save(tmp_path / "model")
    model = type(model).load(tmp_path / "model")
    graph.add_edges_from([(("b", n), "new") for n in range(6)] + [("lone", "other")], w=1.0)
    assert model.predict(graph).tolist() == [0] * 13 + [1] * 13 + [-1, -1]
    assert model.predict(graph, ["new", ("a", 1), "new"]).tolist() == [1, 0, 1]
    links, cluster, densest, _ = model.explain(("b", 5))
    assert (links[0].source, cluster, densest[0]) == (("b", 5), 1, "b")
    graph.remove_nodes_from([("a", n) for n in range(5)])
    assert model.refit(graph).labels_.tolist()[:20] == [0] * 8 + [1] * 12
    with pytest.raises(ValueError, match="'absent' is neither in the fit nor in this graph"):
        model.predict(graph, ["absent"])


def test_explain_gives_the_callers_rows_and_units():
    radians = np.array([[np.nan, 0], [0, 0], [0, 0.01], [0, 0.02], [0, 0.03], [0, 0.5]])
    model = DBSCAN(0.011, min_samples=3, metric="haversine").fit(radians[1:])
    links, cluster, _, missed_by = model.explain(4)
    assert links == [(4, 2, pytest.approx(0.48), [])]
    assert (cluster, missed_by) == (0, pytest.approx(0.469))
    model = HDBSCAN(2, metric="haversine", allow_single_cluster=True).fit(radians)
    assert model.explain(3).links[0].source == 3
    for row in (0, 6, -1, "a"):
        with pytest.raises(ValueError, match="not among the rows that were clustered"):
            model.explain(row)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (HDBSCAN(10, store_centers="both"), lambda rows: pd.DataFrame(rows, columns=["a", "b"])),
        (HDBSCAN(10, metric="haversine", embed={"seed": 3}), np.array),
        (HDBSCAN("auto", min_samples=5, metric="cosine", border_ratio=3), np.float32),
        (HDBSCAN(10, metric="mahalanobis", metric_params={"VI": np.eye(2)}), np.array),
        (HDBSCAN(10, metric="precomputed"), lambda rows: cdist(rows, X)),
        (DBSCAN(0.1, metric="precomputed"), lambda rows: sparse.csr_array(cdist(rows, X))),
        (DBSCAN("auto"), sparse.csr_array),
        (AutoHDBSCAN(), lambda rows: np.tile(rows * [1, 1000], 3)),
    ],
    ids=lambda value: repr(value)[:40] if hasattr(value, "fit") else "",
)
def test_a_saved_estimator_is_the_fitted_one(model, form, tmp_path):
    weights = {} if isinstance(model, AutoHDBSCAN) else {"sample_weight": np.arange(90) % 2 + 1}
    model.fit(form(X), **weights).save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    for loaded in (type(model).load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert repr(loaded) == repr(model)
        for name in dir(model):
            if name.endswith("_") and name[0] != "_" and name != "levels_" and hasattr(model, name):
                expected, found = getattr(model, name), getattr(loaded, name)
                if sparse.issparse(expected):
                    expected, found = expected.toarray(), found.toarray()
                np.testing.assert_array_equal(found, expected, name)
        assert loaded.predict(form(NEW)).tolist() == model.predict(form(NEW)).tolist()
        assert loaded.explain(50) == model.explain(50)
    assert len(set(model.predict(form(NEW)))) > 2


def test_ids_that_json_cannot_hold_still_match_after_loading(tmp_path):
    days = pd.DataFrame(X, pd.date_range("2031-01-01", periods=90))
    HDBSCAN(10).fit(days).save(tmp_path / "model")
    assert HDBSCAN.load(tmp_path / "model").refit(days[25:]).labels_[[0, -1]].tolist() == [0, 2]


def test_files_that_cannot_be_loaded_or_saved_say_why(tmp_path):
    path = tmp_path / "model"
    HDBSCAN(10).fit(X).save(path)
    whole = path.read_bytes()
    with pytest.raises(ValueError, match="function cannot be saved"):
        HDBSCAN(10, metric=lambda a, b: abs(a - b).sum()).fit(X).save(path)
    assert path.read_bytes() == whole
    with pytest.raises(ValueError, match="saved by HDBSCAN"):
        DBSCAN.load(path)
    with zipfile.ZipFile(path) as archive:
        index = archive.read("model.json").replace(b'"format": 1', b'"format": 2')
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", index)
    with pytest.raises(ValueError, match="has format 2"):
        HDBSCAN.load(path)
    middle = len(whole) // 2
    for content in (
        b"",
        whole[:middle],
        whole[:middle] + b"x" * 200 + whole[middle + 200 :],
        pickle.dumps(X),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a Densigraph model, or is damaged"):
            HDBSCAN.load(path)


@pytest.mark.parametrize("fault", ["cycle", "order", "range"])
def test_a_model_whose_edges_are_no_forest_is_refused(tmp_path, fault):
    path = tmp_path / "model"
    HDBSCAN(10).fit(X).save(path)
    description, arrays = read_model(path, "estimator")
    source, target, weight = (arrays[f"forest{name}"] for name in ("Source", "Target", "Weight"))
    if fault == "cycle":
        source[-1], target[-1] = source[0], target[0]
    elif fault == "order":
        weight[0] = 2 * weight[-1]
    else:
        target[0] = len(X)
    write_model(path, "estimator", description, arrays)
    with pytest.raises(ValueError, match="damaged"):
        HDBSCAN.load(path)


@pytest.mark.parametrize("index", [range(89, -1, -1), [f"k{n}" for n in range(90)]])
def test_explain_names_the_rows_of_a_frame_by_its_index(index):
    by_number = HDBSCAN(10).fit(X).explain(0)
    model = HDBSCAN(10).fit(pd.DataFrame(X, index))
    found = model.explain(index[0])
    assert (found.cluster, found.densest) == (by_number.cluster, index[by_number.densest])
    assert found.links[0].source == index[0]
    with pytest.raises(ValueError, match="its label in the frame's index"):
        model.explain(90)
    with pytest.raises(ValueError, match="given to several rows"):
        model.fit(pd.DataFrame(X, [7] * 90)).explain(7)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_a_node_of_the_fit_that_has_gained_edges_is_placed_by_them(kind):
    graph = kind(nx.union(nx.complete_graph("abcdefg"), nx.complete_graph("uvwxyz")))
    graph.add_edge("honest", "honest")
    model = DBSCAN(1, min_samples=4).fit(graph)
    assert model.predict(graph).tolist() == model.labels_.tolist()
    graph.add_edges_from(("honest", node) for node in "uvwx")
    assert model.predict(graph, ["honest", "a", "u"]).tolist() == [1, 0, 1]
