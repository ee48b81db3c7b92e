import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.servers import answered, refused


def test_the_page_is_served_whole_under_a_strict_policy(api):
    page = api.get("/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert "://" not in page.text
    for link in re.findall(r'(?:src|href)="([^"#]+)"', page.text):
        assert api.get(f"/{link}").status_code == 200, link
    refused(api.get("/explorer/%2e%2e/settings.py"), 404)


def test_a_file_is_read_by_its_name_and_columns(api, graph):
    def add(name, text):
        return answered(api.post(f"{graph}/files", params={"name": name}, content=text))

    assert add("people.tsv", "id\tage\nann\t31\nbo\t47\n")["nodes"] == {"created": 2, "merged": 0}
    assert add("ties.csv", "Source,Target\nann,cy\n")["edges"] == {"created": 1, "nodesCreated": 1}
    assert "old.xls" in refused(api.post(f"{graph}/files?name=old.xls", content="x"))


def test_a_table_alone_is_numbered_and_gets_a_distance(api, graph):
    answered(api.post(f"{graph}/files?name=a.csv&alone=true", content="x,y,class\n1,2,0\n3,4,1\n"))
    assert [row["_id"] for row in answered(api.get(f"{graph}/nodes"))["rows"]] == ["1", "2"]
    assert answered(api.get(f"{graph}/distance")) == {"config": {"nodeProperty": ["x", "y"]}}


PEOPLE = "name;age;seen\nann;31;2031-05-17 09:30:00\nbo;47,5;\n"
TIES = "ann,bo\nbo,cy\n"


def form(files, options=None):
    data = {"options": json.dumps(options)} if options else {}
    return {"files": [("files", each) for each in files.items()], "data": data}


def test_a_preview_shows_each_file_as_its_own_options_read_it(api):
    before = answered(api.get("/v1/graphs"))["graphs"]
    options = [{}, {"kind": "edges", "header": False}]
    preview = answered(api.post("/v1/preview", **form({"p.csv": PEOPLE, "t.csv": TIES}, options)))
    assert (preview["nodeCount"], preview["edgeCount"], preview["problem"]) == (3, 2, None)
    [nodes], [edges] = (file["tables"] for file in preview["files"])
    assert [tuple(column.values()) for column in nodes["columns"][:2]] == [
        ("_id", "name", "text", ["ann", "bo"]),
        ("age", None, "float", ["31", "47.5"]),
    ]
    assert nodes["columns"][-1]["type"] == "timestamp"
    assert (edges["holds"], edges["rowCount"]) == ("edges", 2)
    assert len(answered(api.get("/v1/graphs"))["graphs"]) == len(before)


def test_a_preview_names_the_refused_file_and_still_shows_the_other(api):
    files = {"p.csv": PEOPLE, "bad.csv": "größe\n1\n".encode("cp1252")}
    preview = answered(api.post("/v1/preview", **form(files)))
    assert preview["problem"].startswith("bad.csv: ") and "encoding" in preview["problem"]
    assert [len(file["tables"]) for file in preview["files"]] == [1, 0]


def test_files_become_a_graph_whole_and_once_and_outlast_a_crash(serve):
    server = serve(ready=False)
    files = form({"p.csv.gz": gzip.compress(PEOPLE.encode()), "t.csv": "from,to\n" + TIES})
    bad = form({"p.csv": PEOPLE, "t.csv": "from,to\nann,bo\nbo,\n"})
    assert "t.csv" in refused(server.api.post("/v1/graphs/g/load", **bad))
    assert answered(server.api.get("/v1/graphs"))["graphs"] == []
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: server.api.post("/v1/graphs/g/load", **files), range(4))
    assert sorted(answer.status_code for answer in answers) == [201, 409, 409, 409]
    version = server.api.get("/v1/graphs/g").headers["etag"]
    assert server.api.get("/v1/graphs/g").headers["etag"] == version
    answered(server.api.post("/v1/graphs/g/nodes", json=[{"_id": "di"}]))
    assert server.api.get("/v1/graphs/g").headers["etag"] != version
    server.process.kill()
    server.process.wait()
    api = serve(data_dir=server.data_dir, ready=False).api
    assert answered(api.get("/v1/graphs"))["graphs"][0]["bytes"] > 0
    described = answered(api.get("/v1/graphs/g"))
    assert (described["nodeCount"], described["edgeCount"]) == (4, 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([{"delimitter": ";"}], "delimiter"),
        ([{}, {}], "one object for each file"),
        ({"kind": "nodes"}, "options"),
        ([{"key": "age"}], "entities"),
    ],
)
def test_bad_options_are_named(api, options, words):
    assert words in refused(api.post("/v1/graphs/none/load", **form({"p.csv": PEOPLE}, options)))


def test_a_form_that_is_cut_short_or_no_form_stores_nothing(api):
    whole = api.build_request("POST", "/", **form({"p.csv": PEOPLE, "q.csv": PEOPLE}))
    headers = {"Content-Type": whole.headers["content-type"]}
    cut = api.post("/v1/graphs/none/load", content=whole.read()[:-50], headers=headers)
    assert "cut short" in refused(cut)
    assert "curl -F" in refused(api.post("/v1/graphs/none/load", content=PEOPLE), 415)
    assert api.get("/v1/graphs/none").status_code == 404


def test_one_files_overwrite_does_not_hide_the_others_conflicts(api):
    files = {"a.csv": "id,v\n1,1\n", "b.csv": "id,v\n1,2\n", "c.csv": "id,v\n2,2\n"}
    mixed = form(files, [{}, {}, {"overwrite": True}])
    assert "every file" in refused(api.post("/v1/graphs/none/load", **mixed))


def test_a_column_of_addresses_is_no_column_of_numbers(api):
    text = "ip,x\n" + "".join(f"10.0.1.{row},{row % 7}.5\n" for row in range(1, 200))
    assert answered(api.post("/v1/preview", **form({"a.csv": text})))["warning"] is None


def test_a_packed_file_is_charged_for_what_it_holds(serve):
    api = serve(memory_budget="64MiB", ready=False).api
    packed = gzip.compress(b"x,y\n" + b"".join(b"%d,1\n" % (row % 977) for row in range(2_000_000)))
    for route in ("/v1/preview", "/v1/graphs/g/load"):
        assert "budget" in refused(api.post(route, **form({"a.csv.gz": packed})), 413).lower()
