"""What is shown and kept is what the form says, however late the server answers."""

import csv
import math

import pytest

from densigraph.app.plots.theme import RED
from tests.app.explorer.conftest import XY
from tests.browser import Explorer
from tests.servers import answered

RED_DOT = """([canvas, colour]) => {
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const { r, g, b } = d3.rgb(colour);
  const isRed = (at) => [r, g, b, 255].every((value, channel) => data[4 * at + channel] === value);
  const right = d3.greatest(d3.range(data.length / 4).filter(isRed), (at) => at % width);
  return { x: (right % width) - 3, y: Math.floor(right / width) + 1 };
}"""


def test_write_and_csv_keep_the_typed_eps_before_its_run_has_ended(explorer, page, api, chains):
    with explorer.delaying("**/algo/dbscan/stream") as asked:
        page.fill("#eps", "6")
        page.click("#write button")
        asked()
        explorer.shows("#kept", "Wrote")
        rows = list(csv.DictReader(explorer.downloaded("csv").splitlines()))
        assert '"eps":6' in page.inner_text("#curl") and "eps%22%3A6" in page.url
        assert page.inner_text("#summary").startswith("2 clusters")
    joined = [0, 0, 0, 0, 0, 0, -1]
    assert [node["cluster"] for node in answered(api.get(f"{chains}/nodes"))["rows"]] == joined
    assert [int(row["cluster_2"]) for row in rows] == joined
    assert explorer.settled() == "1 cluster 1 noise (14%)"


def test_a_late_knee_neither_replaces_nor_joins_what_is_typed(explorer, page, chains):
    with explorer.delaying("**/algo/**") as asked:
        page.select_option("[name=distance]", "manhattan")
        asked()
        page.type("#eps", "3.")
    explorer.settled()
    page.keyboard.type("5\n")
    assert explorer.settled() == "2 clusters 1 noise (14%)"
    assert page.input_value("#eps") == "3.5" and '"eps":3.5' in page.inner_text("#curl")

    with explorer.delaying("**/algo/**") as asked:
        page.select_option("[name=distance]", "euclidean")
        asked()
        explorer.enter("#eps", "6")
    assert explorer.settled() == "1 cluster 1 noise (14%)"
    assert page.input_value("#eps") == "6"


def test_the_knee_is_taken_whole_also_by_a_click_on_its_dot(explorer, page, api, graph):
    diagonal = [*range(40), 60, 90, 130]
    answered(api.post(f"{graph}/nodes", json=[{"x": at, "y": at, "z": at} for at in diagonal]))
    call = {"distance": {"nodeProperty": ["x", "y", "z"]}, "parameters": {"minPts": 2}}
    assert explorer.open(graph, algorithm="dbscan", **call) == "1 cluster 3 noise (7%)"
    assert page.get_attribute("#eps", "placeholder") == "1.73205"
    assert page.inner_text("#legend").split("\n")[:2] == ["40 core", "0 border"]
    canvas = page.query_selector("#kDistance canvas")
    canvas.click(position=page.evaluate(RED_DOT, [canvas, RED]))
    assert explorer.settled() == "1 cluster 3 noise (7%)"
    assert float(page.input_value("#eps")) == math.sqrt(3)


def test_another_callers_change_gets_a_fresh_picture(explorer, page, api, chains):
    def add(names, y):
        nodes = [{"_id": name, "x": x, "y": y} for x, name in enumerate(names)]
        answered(api.post(f"{chains}/nodes", json=nodes))

    def drawn():
        return "".join(page.locator("#scatter-labels > .name").all_text_contents())

    add("hij", 20)
    page.press("#eps-slider", "ArrowRight")
    assert explorer.settled().startswith("3 clusters") and drawn() == "abcdefghij"
    with explorer.delaying("**/algo/layout/stream", answers=False) as asked:
        explorer.enter("[name=where]", "n._id <> 'g'")
        asked()
        add("klm", 30)
    assert explorer.settled() == "4 clusters no noise" and drawn() == "abcdefhijklm"
    add("nop", 40)
    page.evaluate("dispatchEvent(new Event('focus'))")
    explorer.shows("#summary", "5 clusters")
    assert page.inner_text("#graph-size") == "16 nodes"


def test_an_example_opens_after_a_link_to_it_has_failed(explorer, page):
    page.goto(f"{explorer.url}/#graph=example-small")
    explorer.shows("#welcome-failure", "not on this server")
    page.get_by_role("button", name="Fifteen users").click()
    assert explorer.settled() == "3 clusters no noise"
    page.click("#home-link")
    explorer.shows("#graphs", "example-small")
    assert page.is_hidden("#welcome-failure")


def test_a_reload_keeps_the_subspace_and_its_clusters_profile(explorer, page):
    assert "subspaces" in explorer.example("Hidden subspaces")
    assert {"heat", "load"} <= set(page.locator("#scatter-axes text").all_text_contents())
    page.get_by_role("button", name="speed, flow").click()
    explorer.shows("#scatter-axes", "flow")
    page.locator("#clusters tbody button").first.click()
    page.reload()
    explorer.shows("#profile tbody", "flow")
    assert {"speed", "flow"} <= set(page.locator("#scatter-axes text").all_text_contents())
    rows = [row.split("\t") for row in page.locator("#profile tbody tr").all_inner_texts()]
    assert {row[0]: float(row[1]) for row in rows} == pytest.approx(
        {"speed": 75, "flow": 20}, abs=1
    )


def test_a_key_that_the_form_lacks_is_kept_until_it_is_taken_out(explorer, page, chains):
    parameters = {"minClusterSize": 3, "minSamples": 1, "maxClusterSize": 3, "assignNoise": True}
    explorer.open(chains, algorithm="hdbscan", distance=XY, parameters=parameters)
    explorer.shows("#other-keys", "maxClusterSize: 3")
    explorer.enter("[name=minSamples]", "2")
    page.reload()
    explorer.settled()
    assert "minSamples: 2, maxClusterSize: 3, assignNoise: true" in page.inner_text("#gql")
    page.get_by_label("Leave out assignNoise").click()
    assert "assignNoise" not in page.url + page.inner_text("#curl")


def test_the_console_is_exact_runs_once_and_forgets_another_graph(explorer, page, api, chains):
    page.fill("#query", "RETURN 1234567890123456789 AS n, [-9007199254740993, 5] AS pair")
    page.click("#console .primary")
    explorer.shows("#query-rows td", "1234567890123456789")
    assert "[-9007199254740993,5]" in page.inner_text("#query-rows")
    page.fill("#query", "INSERT ({x: 50, y: 50})")
    page.dblclick("#console .primary", delay=150)
    explorer.shows("#graph-size", "8 nodes")
    with explorer.delaying("**/query") as asked:
        page.press("#query", "Control+Enter")
        page.press("#query", "Control+Enter")
        assert len(asked()) == 1
    explorer.shows("#graph-size", "9 nodes")

    page.fill("#query", "MATCH (n) RETURN count(n) AS n")
    with explorer.delaying("**/query") as asked:
        page.click("#console .primary")
        asked()
        page.evaluate("location.hash = 'graph=example'")
        explorer.shows("#graph-name", "example")
    explorer.settled()
    assert page.is_hidden("#query-rows") and not page.inner_text("#query-status")
    assert answered(api.get(chains))["nodeCount"] == 9


def test_a_write_says_when_it_stores_other_ids_than_those_on_screen(explorer, page, chains):
    page.click("#write button")
    explorer.shows("#kept", "on 7 nodes")
    explorer.enter("[name=where]", "n.y > 1")
    page.once("dialog", lambda question: question.accept())
    page.click("#write button")
    explorer.shows("#kept", "are stored as 1.")


def test_a_box_that_holds_no_number_is_not_written_as_the_knee(explorer, page, api, chains):
    page.fill("#eps", "")
    page.type("#eps", "1e")
    page.click("#write button")
    explorer.shows("#kept.failure", "no number")
    assert "cluster" not in answered(api.get(chains))["nodeProperties"]


def test_a_profile_is_never_shown_beside_an_older_picture(explorer, page, api, chains):
    answered(api.post(f"{chains}/nodes", json=[{"x": x, "y": 20} for x in range(5)]))
    page.locator("#clusters tbody button").first.click()
    explorer.shows("#summary", "3 clusters")


def test_a_refit_on_other_nodes_is_asked_about(explorer, page, api, graph):
    nodes = [{"x": x, "y": 0, "_labels": ["ab"[x % 2]]} for x in range(8)]
    answered(api.post(f"{graph}/nodes", json=nodes))
    config = XY | {"eps": 3, "minPts": 2, "nodeLabels": "a", "db": {"property": "c"}}
    answered(api.post(f"{graph}/algo/dbscan/write", json=config | {"model": "m"}))
    explorer.open(graph, algorithm="dbscan", distance=XY, parameters={"eps": 3, "minPts": 2})
    page.click("#as-model summary")
    page.once("dialog", lambda question: question.dismiss())
    explorer.enter("#model", "m")
    explorer.shows("#kept", "Nothing was changed")
    page.once("dialog", lambda question: question.accept())
    page.click("#save-model")
    explorer.shows("#kept", "Wrote “c” on 8 nodes")


def test_a_cancelled_chart_can_be_retried_and_old_messages_go(explorer, page, chains):
    page.click("#write button")
    explorer.shows("#kept", "Wrote")
    with explorer.delaying("**/plot/epsSweep*") as asked:
        explorer.enter("[name=minPts]", "3")
        assert not page.inner_text("#kept")
        asked()
        page.wait_for_selector("#kDistance[aria-busy=false]")
        page.click("#cancel")
        explorer.shows("#epsSweep", "Cancelled")
    page.click("#epsSweep >> text=Try again")
    page.wait_for_selector("#epsSweep canvas")


def test_the_read_only_key_is_told_why_and_is_kept(page, serve):
    server = serve(api_key="writer", read_api_key="reader", example=True)
    explorer = Explorer(page, server.url)
    page.goto(f"{server.url}/#graph=example")
    explorer.enter("#key", "reader")
    explorer.settled()
    page.click("#write button")
    explorer.shows("#kept.failure", "read-only")
    assert page.is_hidden("#key-dialog")
    page.click("#change-key")
    explorer.enter("#key", "wrong")
    explorer.shows("#key-failure", "wrong")
    page.click("#key-cancel")
    assert explorer.downloaded("csv").startswith("_id,")
    page.click("#change-key")
    explorer.enter("#key", "writer")
    page.click("#write button")
    explorer.shows("#kept", "Wrote “cluster” on 15 nodes")
