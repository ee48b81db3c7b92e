"""The explorer in Chromium, against real servers."""

import csv
import json
import os
import subprocess

import numpy as np

from densigraph.app.plots.theme import NOISE, colour_of
from tests.app.explorer.conftest import XY
from tests.browser import Explorer
from tests.servers import answered, eventually

DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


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
    explorer.shows("#notices", "connected component")
    page.press("[value=hdbscan]", "ArrowRight")
    explorer.settled()
    assert float(page.get_attribute("#eps", "placeholder")) >= 1


def test_a_cluster_can_be_singled_out_and_its_nodes_read(explorer, page, chains):
    page.locator("#clusters tbody button").nth(1).press("Enter")
    explorer.shows("#profile", "Typical")
    assert page.locator("#profile tbody tr").all_inner_texts() == ["x\t1\t1", "y\t5\t5"]
    assert colour_of(0) not in explorer.colours()
    page.press("#scatter", "n")
    explorer.shows("#tooltip table", "5")
    assert page.inner_text("#tooltip").split()[:4] == ["d", "Cluster", "1,", "core"]
    page.press("#scatter", "+")
    page.click("#reset-view")
    page.wait_for_selector("#reset-view", state="hidden")
    page.hover("#scatter-plot")
    explorer.shows("#tooltip strong", "e")


def test_results_are_written_and_downloaded(explorer, page, api, chains):
    page.click("#write button")
    explorer.shows("#kept", "Wrote “cluster” on 7 nodes")
    nodes = answered(api.get(f"{chains}/nodes"))["rows"]
    assert [node["cluster"] for node in nodes] == [0, 0, 0, 1, 1, 1, -1]
    page.once("dialog", lambda question: question.dismiss())
    page.click("#write button")
    explorer.shows("#kept", "Nothing was written")
    rows = list(csv.reader(explorer.downloaded("csv").splitlines()))
    assert rows[0][:6] == ["_id", "x", "y", "cluster", "cluster_2", "pointType"]
    assert rows[-1][:6] == ["g", "10", "10", "-1", "-1", "noise"]
    assert "2 clusters among 7 nodes" in explorer.downloaded("svg")


def test_a_dropped_file_stays_text_in_the_page_and_in_its_code(explorer, page):
    name, id = "it's `a` \\ <i>$(x)</i>", "<img src=x onerror=alert(1)>"
    lines = [f"{id}{row};{x},5;{id}" for row, x in enumerate([0, 1, 2, 3, 50, 51, 52, 53])]
    explorer.home().evaluate(DROP, ["my data.csv", "\n".join([f"id;{name};note", *lines])])
    explorer.previewed()
    assert id in page.inner_text("#preview table") and not page.locator("main img").count()
    assert explorer.store() == "2 clusters no noise"
    assert page.inner_text("#graph-name") == "my-data"
    page.press("#scatter", "n")
    explorer.shows("#tooltip table", id)
    assert not page.locator("main img").count()

    env = os.environ | {"no_proxy": "*"}
    answer = subprocess.check_output(["sh", "-c", page.inner_text("#curl")], env=env)
    assert json.loads(answer)["stats"]["clusterCount"] == 2
    page.click("#use-gql")
    page.press("#query", "Control+Enter")
    explorer.shows("#query-status", "2 rows")
    assert sorted(page.locator("#query-rows tbody tr").all_inner_texts()) == ["0\t4", "1\t4"]
    assert name in explorer.downloaded("csv")


def test_an_empty_graph_and_bad_settings_say_what_to_do(explorer, page, graph):
    explorer.open(graph)
    explorer.shows("#obstacle", "This graph is empty")
    page.fill("#query", "MATCH (n")
    page.press("#query", "Control+Enter")
    explorer.shows("#query-status.failure", "column")
    page.fill(
        "#query", "INSERT " + ", ".join(f"({{x: {x}.5}})" for x in [0, 1, 2, 3, 50, 51, 52, 53])
    )
    page.press("#query", "Control+Enter")
    explorer.shows("#summary", "2 clusters")
    page.check("[value=hdbscan]", force=True)
    page.fill("#minClusterSize", "1")
    page.press("#minClusterSize", "Tab")
    explorer.shows("#obstacle", "minClusterSize")
    assert page.get_attribute("#minClusterSize", "aria-invalid") == "true"
    assert page.is_disabled("#write button")
    page.uncheck("#columns input")
    explorer.shows("#obstacle", "Choose the columns")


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
    explorer = Explorer(page, server.url)
    page.goto(f"{server.url}/#graph=example")
    page.fill("#key", "wrong")
    page.press("#key", "Enter")
    explorer.shows("#key-failure", "The API key is wrong")
    page.fill("#key", "secret")
    page.press("#key", "Enter")
    explorer.shows("#progress-text", "waiting")
    assert page.get_attribute("#progress-bar", "value") == "40"
    assert "Bearer $DENSIGRAPH_API_KEY" in page.inner_text("#curl")
    assert "secret" not in page.content() + page.url
    page.click("#cancel")
    explorer.shows("#obstacle", "Cancelled")
    eventually(lambda: answered(server.api.get("/v1/tasks"))["tasks"][0]["status"] == "cancelled")
    server.stop()
    page.click("#retry")
    explorer.settled()
    explorer.shows("#obstacle", "The server does not answer")
