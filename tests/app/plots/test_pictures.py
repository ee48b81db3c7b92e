"""What the pictures say, read from their specs, and that they can be drawn."""

import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from densigraph.algorithms.errors import Cancelled
from densigraph.app.plots.registry import PICTURES
from densigraph.app.plots.render import render
from densigraph.app.plots.theme import NOISE, colour_of
from tests.servers import answered, densigraph, refused

X = {"nodeProperty": "x"}
CONFIGS = {"subclu": {"eps": 1.5, "minPts": 2}}
LINE = [0, 1, 2, 3, 20, 21, 22, 60]


def spec_of(api, graph, procedure, **config):
    return answered(api.post(f"{graph}/plot/{procedure}?format=vega-lite", json=config))


def rows_of(spec, mark):
    layers = [layer for layer in spec["layer"] if layer["mark"]["type"] == mark]
    return layers[0]["data"]["values"]


def load(api, graph, values):
    rows = [{"_id": f"{row:05}", "x": x} for row, x in enumerate(values)]
    answered(api.post(f"{graph}/nodes", json=rows))
    return graph


def words_of(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


def test_clusters_are_coloured_with_noise_grey_and_borders_smaller(api, graph):
    spec = spec_of(api, load(api, graph, LINE), "dbscan", **X, eps=1, minPts=3, limit=1)
    dots = {dot["x"]: dot for dot in rows_of(spec, "circle")}
    assert [dots[x]["colour"] for x in LINE] == [colour_of(0)] * 4 + [colour_of(1)] * 3 + [NOISE]
    assert dots[0]["area"] == dots[3]["area"] < dots[1]["area"] == dots[21]["area"]


def test_the_knee_and_the_plateau_are_those_of_the_procedures(api, graph):
    load(api, graph, LINE)
    config = X | {"minPts": 3}
    knee = answered(api.post(f"{graph}/algo/kDistance/stats", json=config))["knee"]
    curve = spec_of(api, graph, "kDistance", **config)
    assert [row["eps"] for row in rows_of(curve, "line")] == [1, 1, 1, 2, 2, 2, 2, 39]
    assert rows_of(curve, "circle") == [{"rank": 3, "eps": knee}]
    sweep = spec_of(api, graph, "epsSweep", **config, eps=[0.5, 1, 5, 16, 17])
    assert [row["clusterCount"] for row in rows_of(sweep, "line")] == [0, 2, 2, 2, 1]
    assert rows_of(sweep, "rect") == [{"eps": 1, "to": 16}]


def test_a_branch_is_as_wide_as_its_nodes_and_the_chosen_have_their_colours(api, graph):
    spec = spec_of(
        api, load(api, graph, LINE), "condensedTree", **X, minClusterSize=3, minSamples=1
    )
    shapes = {}
    for corner in rows_of(spec, "area"):
        width = round(corner["right"] - corner["left"])
        shapes.setdefault(corner["colour"], []).append((round(corner["distance"]), width))
    assert shapes == {
        NOISE: [(49, 8), (38, 8), (38, 7), (17, 7)],
        colour_of(0): [(17, 4), (1, 4)],
        colour_of(1): [(17, 3), (1, 3)],
    }


def test_a_deep_tree_is_a_few_shapes_with_its_largest_clusters(api, graph):
    pairs = [pair * (pair + 5) // 2 + side for pair in range(2000) for side in (0, 1)]
    config = X | {"minClusterSize": 2, "minSamples": 1, "clusterSelectionMethod": "leaf"}
    spec = spec_of(api, load(api, graph, pairs), "condensedTree", **config)
    shapes = {corner["branch"]: corner["opacity"] for corner in rows_of(spec, "area")}
    assert Counter(shapes.values())[1] == 50 and len(shapes) < 130
    assert "50 of the 2,000" in spec["title"]["subtitle"][0]


def test_subclu_has_a_panel_for_each_subspace(api, graph):
    rows = [
        {"a": a, "b": b, "c": c} for a, b, c in [(2, 10, 2), (1, 20, 1), (9, 30, 9), (8, 40, 9)]
    ]
    answered(api.post(f"{graph}/nodes", json=rows))
    spec = spec_of(api, graph, "subclu", nodeProperty=["a", "b", "c"], eps=3, minPts=2)
    (panel,) = spec["concat"]
    assert panel["title"]["text"] == "a, c"
    assert sorted((dot["x"], dot["y"]) for dot in rows_of(panel, "circle")) == [
        (1, 1),
        (2, 2),
        (8, 9),
        (9, 9),
    ]


def test_a_large_picture_says_that_it_is_a_sample(api, graph):
    spec = spec_of(api, load(api, graph, range(20_001)), "dbscan", **X, eps=2)
    assert len(rows_of(spec, "circle")) == 20_000
    assert "20,000 of the 20,001" in spec["title"]["subtitle"][1]


def test_every_picture_draws_of_no_nodes_one_node_and_equal_nodes(api, graph):
    import vl_convert

    for values in ([], [7], [7] * 9):
        load(api, graph, values)
        for name in PICTURES:
            spec = spec_of(api, graph, name, **X, **CONFIGS.get(name, {}))
            svg = vl_convert.vegalite_to_svg(spec)
            assert spec["title"]["text"] in words_of(svg) and "NaN" not in svg


def test_names_stay_text_in_an_svg(api, graph):
    name = '<script>alert("x")</script>'
    answered(api.post(f"{graph}/nodes", json=[{"_id": "<b>&", name: 1}, {"_id": "b", name: 2}]))
    response = api.post(f"{graph}/plot/hdbscan", json={"nodeProperty": name})
    assert response.headers["content-type"] == "image/svg+xml"
    assert name in words_of(response.text) and "<b>&" in words_of(response.text)


def test_a_png_comes_by_accept(api):
    response = api.post("/v1/graphs/example/plot/hdbscan", headers={"Accept": "image/png"})
    assert response.headers["content-type"] == "image/png"
    assert response.content.startswith(b"\x89PNG")


def test_a_bad_call_names_its_cause(api):
    plot = "/v1/graphs/example/plot"
    assert "kDistance" in refused(api.post(f"{plot}/mst"))
    assert "minPts" in refused(api.post(f"{plot}/kDistance", json={"min_pts": 3}))
    assert "svg" in refused(api.post(f"{plot}/dbscan?format=gif"))
    assert "nowhere" in refused(api.post("/v1/graphs/nowhere/plot/dbscan"), 404)


def test_cancelling_ends_the_drawing_process(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[0]
    )

    def cancel():
        raise Cancelled

    with pytest.raises(Cancelled):
        render({"mark": "point"}, "png", cancel)
    assert started[0].returncode not in (None, 0)


def test_the_command_draws_what_the_api_draws(api, graph, tmp_path):
    table, picture = tmp_path / "line.csv", tmp_path / "curve.svg"
    table.write_text("x,y\n" + "".join(f"{x},0\n" for x in LINE))
    options = ["-p", "kDistance", "--node-property", "x", "--min-pts", 3, "-o", "-", "--plot"]
    done = densigraph("cluster", table, *options, picture)
    assert done.returncode == 0, done.stderr
    served = api.post(f"{load(api, graph, LINE)}/plot/kDistance", json=X | {"minPts": 3})
    assert picture.read_bytes() == served.content
    assert ".svg or .png" in densigraph("cluster", table, *options, tmp_path / "a.gif").stderr
