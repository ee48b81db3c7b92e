"""The explorer in Chromium, against real servers."""

import csv
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from densigraph.app.plots.theme import NOISE, colour_of
from tests.browser import Explorer
from tests.servers import answered, eventually

CHAINS = [{"x": x, "y": y} for y in (0, 5) for x in range(3)] + [{"x": 10, "y": 10}]
XY = {"nodeProperty": ["x", "y"]}
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(autouse=True)
def only_its_own_graphs(api):
    """The page stores graphs, which the shared server must not keep."""

    def names():
        return {graph["name"] for graph in answered(api.get("/v1/graphs"))["graphs"]}

    before = names()
    yield
    for name in names() - before:
        api.delete(f"/v1/graphs/{name}")


@pytest.fixture
def chains(api, graph, explorer):
    answered(
        api.post(
            f"{graph}/nodes",
            json=[{"_id": id} | at for id, at in zip("abcdefg", CHAINS, strict=True)],
        )
    )
    explorer.open(graph, algorithm="dbscan", distance=XY, parameters={"eps": 1.5, "minPts": 2})
    return graph


def shows(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for()


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return Path(download.value.path()).read_text()


def test_each_example_opens_with_its_clusters_and_charts(explorer, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    explorer.home()
    for title, found, charts in [
        ("Two moons", 2, ["The knee is at", "plateau has 2 clusters"]),
        ("Dense and sparse", 5, ["chosen clusters"]),
        ("Communities", 6, ["chosen clusters"]),
        ("Fifteen users", 3, ["chosen clusters"]),
        ("Taxi pickups", 6, ["The knee is at", "plateau has 6 clusters"]),
    ]:
        page.get_by_role("button", name=title).click()
        assert explorer.settled().startswith(f"{found} clusters")
        assert not page.inner_text("#notices")
        assert page.locator("#charts canvas").count() == len(charts)
        assert all(words in page.inner_text("#charts") for words in charts)
        page.go_back()
    assert all(url.startswith(explorer.url) for url in requests)


def test_the_eps_slider_recolours_by_keyboard_and_the_address_keeps_it(explorer, page, chains):
    assert {colour_of(0), colour_of(1), NOISE} <= explorer.colours()
    page.press("#eps-slider", "Home")
    assert explorer.settled() == "0 clusters 7 noise (100%)"
    assert not {colour_of(0), colour_of(1)} & explorer.colours()
    page.press("#eps-slider", "End")
    assert explorer.settled() == "1 cluster 1 noise (14%)"
    assert {colour_of(0), colour_of(1)} & explorer.colours() == {colour_of(0)}
    page.wait_for_url("**7.5**")
    page.reload()
    assert explorer.settled() == "1 cluster 1 noise (14%)"


def test_a_drag_ends_on_its_last_value_and_a_chart_picks_eps(explorer, page, api):
    explorer.example("Two moons")
    box = page.locator("#eps-slider").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.3, box["y"] + 10, steps=15)
    page.mouse.up()
    config = XY | {"eps": float(page.input_value("#eps")), "minPts": 10}
    stats = answered(api.post("/v1/graphs/example-moons/algo/dbscan/stats", json=config))
    assert explorer.settled().startswith(
        f"{stats['clusterCount']} clusters {stats['noiseCount']:,} "
    )
    assert stats["clusterCount"] > 2
    page.click("#epsSweep canvas")
    assert explorer.settled().startswith("2 clusters")


def test_the_size_slider_and_the_distance_change_hdbscan(explorer, page):
    explorer.example("Fifteen users")
    page.press("#minClusterSize-slider", "End")
    assert explorer.settled() == "1 cluster no noise"
    page.select_option("[name=distance]", "hops")
    shows(page, "#notices", "connected component")
    page.press("[value=hdbscan]", "ArrowRight")
    explorer.settled()
    assert float(page.input_value("#eps")) >= 1


def test_each_subspace_can_be_viewed(explorer, page):
    assert "subspaces" in explorer.example("Hidden subspaces")
    assert {"heat", "load"} <= set(page.locator("#scatter-axes text").all_text_contents())
    page.get_by_role("button", name="speed, flow").click()
    shows(page, "#scatter-axes", "flow")
    assert page.locator("#clusters tbody tr").count() == 2


def test_a_cluster_can_be_singled_out_and_its_nodes_read(explorer, page, chains):
    page.locator("#clusters tbody button").nth(1).press("Enter")
    shows(page, "#profile", "Typical")
    assert page.locator("#profile tbody tr").all_inner_texts() == ["x\t1\t1", "y\t5\t5"]
    assert colour_of(0) not in explorer.colours()
    page.press("#scatter", "n")
    shows(page, "#tooltip table", "5")
    assert page.inner_text("#tooltip").split()[:4] == ["d", "Cluster", "1,", "core"]
    page.press("#scatter", "+")
    page.click("#reset-view")
    page.wait_for_selector("#reset-view", state="hidden")
    page.hover("#scatter-labels .badge circle", force=True)
    shows(page, "#tooltip strong", "e")


def test_results_are_written_and_downloaded(explorer, page, api, chains):
    page.click("#write button")
    shows(page, "#kept", "Wrote “cluster” on 7 nodes")
    nodes = answered(api.get(f"{chains}/nodes"))["rows"]
    assert [node["cluster"] for node in nodes] == [0, 0, 0, 1, 1, 1, -1]
    page.once("dialog", lambda question: question.dismiss())
    page.click("#write button")
    shows(page, "#kept", "Nothing was written")
    rows = list(csv.reader(downloaded(page, "#downloads [value=csv]").splitlines()))
    assert rows[0] == ["_id", "x", "y", "cluster", "cluster_2", "pointType"]
    assert rows[-1] == ["g", "10", "10", "-1", "-1", "noise"]
    assert "2 clusters among 7 nodes" in downloaded(page, "#downloads [value=svg]")


def test_a_dropped_file_stays_text_in_the_page_and_in_its_code(explorer, page):
    name, id = "it's `a` \\ <i>$(x)</i>", "<img src=x onerror=alert(1)>"
    lines = [f"{id}{row};{x},5;{id}" for row, x in enumerate([0, 1, 2, 3, 50, 51, 52, 53])]
    explorer.home().evaluate(DROP, ["my data.csv", "\n".join([f"id;{name};note", *lines])])
    assert explorer.settled() == "2 clusters no noise"
    assert page.inner_text("#graph-name") == "my-data"
    page.press("#scatter", "n")
    shows(page, "#tooltip table", id)
    assert not page.locator("main img").count()

    env = os.environ | {"no_proxy": "*"}
    answer = subprocess.check_output(["sh", "-c", page.inner_text("#curl")], env=env)
    assert json.loads(answer)["stats"]["clusterCount"] == 2
    page.click("#use-gql")
    page.press("#query", "Control+Enter")
    shows(page, "#query-status", "2 rows")
    assert sorted(page.locator("#query-rows tbody tr").all_inner_texts()) == ["0\t4", "1\t4"]
    assert name in downloaded(page, "#downloads [value=csv]")


def test_a_bad_file_is_explained_and_leaves_no_graph(explorer, page, api):
    explorer.home().set_input_files("#file", {"name": "old.xls", "mimeType": "", "buffer": b"x"})
    shows(page, "#welcome-failure", "Save this spreadsheet as .xlsx or CSV")
    assert api.get("/v1/graphs/old").status_code == 404
    page.goto(f"{explorer.url}/#graph=old")
    shows(page, "#welcome-failure", "not on this server")


def test_a_file_is_read_again_with_the_option_that_its_refusal_names(explorer, page):
    text = "größe\n1\n2\n9\n10\n".encode("cp1252")
    explorer.home().set_input_files("#file", {"name": "a.csv", "mimeType": "", "buffer": text})
    shows(page, "#welcome-failure", "encoding")
    page.fill("[name=encoding]", "cp1252")
    page.press("[name=encoding]", "Enter")
    assert explorer.settled() == "2 clusters no noise"
    assert page.inner_text("#columns") == "größe"


def test_an_empty_graph_and_bad_settings_say_what_to_do(explorer, page, graph):
    explorer.open(graph)
    shows(page, "#obstacle", "This graph is empty")
    page.fill("#query", "MATCH (n")
    page.press("#query", "Control+Enter")
    shows(page, "#query-status.failure", "column")
    page.fill("#query", "INSERT ({x: 1}), ({x: 2}), ({x: 9}), ({x: 10})")
    page.press("#query", "Control+Enter")
    shows(page, "#summary", "2 clusters")
    page.fill("#minClusterSize", "1")
    page.press("#minClusterSize", "Tab")
    shows(page, "#obstacle", "minClusterSize")
    assert page.get_attribute("#minClusterSize", "aria-invalid") == "true"
    assert page.is_disabled("#write button")
    page.uncheck("#columns input")
    shows(page, "#obstacle", "Choose the columns")


def test_past_200_000_points_the_picture_is_a_sample(explorer, page, api, graph):
    points = np.random.default_rng(0).random((200_500, 2)) + np.arange(200_500)[:, None] % 2 * 2
    text = "x,y\n" + "\n".join(f"{x:.5f},{y:.5f}" for x, y in points.tolist())
    answered(api.post(f"{graph}/nodes?format=csv", content=text))
    call = {"algorithm": "dbscan", "distance": XY, "parameters": {"eps": 0.05, "minPts": 3}}
    assert explorer.open(graph, **call) == "2 clusters no noise"
    assert "200,000 of the 200,500" in page.inner_text("#notices")
    assert page.locator("#clusters tbody .number").first.inner_text() == "100,250"


def test_a_key_is_asked_for_and_a_run_can_be_cancelled(page, serve):
    server = serve(api_key="secret", example=True, module="tests.slow_layout", ready=False)
    page.goto(f"{server.url}/#graph=example")
    page.fill("#key", "wrong")
    page.press("#key", "Enter")
    shows(page, "#key-failure", "The API key is wrong")
    page.fill("#key", "secret")
    page.press("#key", "Enter")
    shows(page, "#progress-text", "waiting")
    assert page.get_attribute("#progress-bar", "value") == "40"
    assert "Bearer $DENSIGRAPH_API_KEY" in page.inner_text("#curl")
    assert "secret" not in page.content() + page.url
    page.click("#cancel")
    shows(page, "#obstacle", "Cancelled")
    eventually(lambda: answered(server.api.get("/v1/tasks"))["tasks"][0]["status"] == "cancelled")
    server.stop()
    page.click("#retry")
    Explorer(page, server.url).settled()
    shows(page, "#obstacle", "The server does not answer")
