"""Bringing files to the page, and removing what is stored."""

import csv
from contextlib import closing

import numpy as np

from densigraph.graph_store.store import Store
from tests.app.explorer.conftest import XY
from tests.browser import Explorer
from tests.servers import answered, densigraph

POINTS = "x,y\n" + "".join(f"{x + 0.5},{x % 2}\n" for x in [0, 1, 2, 3, 50, 51, 52, 53])


def stored(api):
    return {graph["name"] for graph in answered(api.get("/v1/graphs"))["graphs"]}


def test_a_refused_file_is_explained_and_read_again_with_an_option(explorer, page, api):
    before = stored(api)
    explorer.home()
    assert "Save this spreadsheet as .xlsx or CSV" in explorer.bring({"old.xls": "x"})
    assert page.is_disabled("#preview-open .primary")
    text = "größe\n1\n2\n2\n3\n51\n52\n52\n53\n".encode("cp1252")
    assert "encoding" in explorer.bring({"2024.01.15 sales.csv": text})
    explorer.enter("[name=encoding]", "cp1252")
    assert explorer.previewed() == "This makes a graph of 8 nodes."
    assert stored(api) == before
    assert explorer.store() == "2 clusters no noise"
    assert page.inner_text("#graph-name") == "2024-01-15-sales"
    assert "größe" in page.inner_text("#chosen")


def test_a_word_among_numbers_gets_the_commands_message_before_storing(
    explorer, page, api, tmp_path
):
    text = POINTS + "".join(f"{x}.5,1\n" for x in range(60, 90)) + "oops,1\n"
    (tmp_path / "a.csv").write_text(text)
    words = "The column 'x' has numbers, but row 39 has 'oops'."
    assert words in " ".join(densigraph("cluster", tmp_path / "a.csv").stderr.split())
    explorer.home()
    assert words in explorer.bring({"a.csv": text})
    assert "a" not in stored(api)
    page.click("text=Open anyway")
    explorer.shows("#obstacle", words)


def test_each_file_has_its_own_reading_and_options(explorer, page, api):
    explorer.home()
    files = {"people.csv": "id;age\nann;31\nbo;47\n", "ties.csv": "to,from,km\nann,bo,1.5\n"}
    assert explorer.bring(files) == "This makes a graph of 2 nodes and 1 edge."
    people, ties = (page.get_by_role("form", name=name) for name in files)
    assert people.locator("th").all_inner_texts() == ["id\nid", "age\ninteger"]
    assert ties.locator("th").all_inner_texts() == ["from\nfrom", "to\nto", "km\nfloat"]
    with explorer.delaying("**/preview", answers=False) as asked:
        ties.locator("[name=fromColumn]").select_option(label="to")
        asked()
        ties.locator("[name=toColumn]").select_option(label="from")
        people.locator("summary").click()
        people.locator("[name=label]").fill("Person")
        page.keyboard.press("Enter")
        assert page.is_disabled("#preview-open .primary")
    explorer.store()
    [edge] = answered(api.get("/v1/graphs/people/edges"))["rows"]
    assert (edge["_from"], edge["_to"], edge.get("_label")) == ("ann", "bo", None)
    assert answered(api.get("/v1/graphs/people"))["nodeLabels"] == {"Person": 2}

    explorer.bring({"people.csv": files["people.csv"]})
    page.select_option("[name=idColumn]", label="none: give new ids")
    explorer.shows("#preview th:nth-child(2)", "id")
    explorer.store()
    assert list(answered(api.get("/v1/graphs/people-2"))["nodeProperties"]) == ["id", "age"]


def test_a_load_happens_once_and_a_reload_leaves_nothing(explorer, page, api):
    before = stored(api)
    files = {"n.csv": "id\na\nb\nc\n", "e.csv": "source,target\na,b\nb,c\n"}
    explorer.home()
    explorer.bring(files)
    with explorer.delaying("**/load", answers=False) as asked:
        page.click("#preview-open .primary")
        asked()
        page.reload()
    explorer.bring(files)
    assert stored(api) == before
    loads = []
    page.on("request", lambda request: request.url.endswith("/load") and loads.append(request))
    page.dblclick("#preview-open .primary")
    explorer.settled()
    assert page.inner_text("#graph-size") == "3 nodes, 2 edges"
    page.click("#home-link")
    page.get_by_role("button", name="Fifteen users").dblclick()
    explorer.shows("#graph-size", "15 nodes, 23 edges")
    assert answered(api.get("/v1/graphs/example-small"))["edgeCount"] == 23
    assert stored(api) - before == {"n", "example-small"} and len(loads) == 2


def test_a_server_that_dies_in_a_commit_keeps_no_part_of_the_graph(page, serve):
    server = serve(module="tests.dying_load", ready=False)
    explorer = Explorer(page, server.url)
    explorer.home()
    explorer.bring({"n.csv": "id\na\nb\n", "e.csv": "source,target\na,b\n"})
    page.click("#preview-open .primary")
    explorer.shows("#preview-status", "The server does not answer")
    server.process.wait()
    with closing(Store(server.data_dir)) as store:
        assert store.names() == []


def test_the_csv_is_the_commands_with_1536_columns_and_a_blank_cell(explorer, tmp_path):
    values = np.random.default_rng(0).normal(size=(24, 1536)) + 9 * (np.arange(24)[:, None] % 2)
    cells = [[str(row + 1), *(f"{value:.3f}" for value in values[row])] for row in range(24)]
    cells[4][7] = ""
    header = ["_id", *(f"v{column}" for column in range(1536))]
    text = "\n".join(map(",".join, [header, *cells]))
    (tmp_path / "wide.csv").write_text(text)
    explorer.home()
    explorer.bring({"wide.csv": text})
    assert explorer.store().startswith("2 clusters")

    def read(text):
        names, *rows = csv.reader(text.splitlines())
        return names, [[float(cell) if cell else None for cell in row] for row in rows]

    names, rows = read(explorer.downloaded("csv"))
    assert (names, rows) == read(densigraph("cluster", tmp_path / "wide.csv", "-o", "-").stdout)
    assert [row[0] for row in rows] == list(range(1, 25)) and rows[4][
        names.index("cluster")
    ] is None


def test_graphs_and_models_come_first_with_sizes_and_can_be_removed(explorer, page, api, chains):
    config = XY | {"eps": 1.5, "minPts": 2, "model": "daily", "db": {"property": "c"}}
    answered(api.post(f"{chains}/algo/dbscan/write", json=config))
    name = chains.split("/")[-1]
    page.set_viewport_size({"width": 1366, "height": 625})
    explorer.home()
    entry = page.locator("#graphs > li", has_text=name)
    explorer.shows("#graphs", "model of 2 clusters")
    assert "7 nodes" in entry.inner_text() and "B" in entry.inner_text()
    assert page.locator("#stored").bounding_box()["y"] < 200
    page.once("dialog", lambda question: question.dismiss())
    page.get_by_label(f"Remove the graph {name}").click()
    page.on("dialog", lambda question: question.accept())
    page.get_by_label("Remove the model daily").click()
    page.get_by_label("Remove the model daily").wait_for(state="detached")
    assert answered(api.get(f"{chains}/models"))["models"] == []
    page.get_by_label(f"Remove the graph {name}").click()
    entry.wait_for(state="detached")
    assert name not in stored(api)
