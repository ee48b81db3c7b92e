import os
import subprocess
import sys

import jsonschema_rs
import pytest

from densigraph.app.http.openapi import document_text
from densigraph.app.pipeline.modes import modes_of
from densigraph.app.procedures.registry import PROCEDURES
from tests.servers import ROOT, answered

DOCUMENT = ROOT / "openapi/openapi.json"
NODES = [
    {"_id": f"n{x}", "_labels": ["shop"], "x": x, "y": x % 2, "v": [x, 1.5], "kind": f"k{x // 20}"}
    for x in (*range(8), *range(20, 28), 99)
]
EDGES = [{"_from": f"n{x}", "_to": f"n{x + 1}", "_label": "road", "km": 1.5} for x in range(7)]
CONFIGS = {
    "subclu": {"eps": 2, "minPts": 3},
    "evaluate": {"classProperty": "kind"},
    "explain": {"nodeId": "n5"},
    "changes": {"seedProperty": "y"},
    "predict": {"points": [[1, 1]]},
}
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


@pytest.fixture
def shops(api, graph):
    answered(api.post(f"{graph}/nodes", json=NODES))
    answered(api.post(f"{graph}/edges", json=EDGES))
    return graph


@pytest.fixture(scope="module")
def document(api):
    return answered(api.get("/openapi.json"))


def test_the_committed_document_is_current():
    current = DOCUMENT.read_text("utf-8") == document_text()
    assert current, "openapi/openapi.json is stale: run `python -m densigraph.app.http.openapi`"


def test_no_text_answer_is_said_to_be_binary(document):
    """A generated client reads `text/*` as a string, and would then fail to make a file of it."""
    schemas = [
        content["schema"]
        for operations in document["paths"].values()
        for operation in operations.values()
        for media, content in operation["responses"].get("200", {}).get("content", {}).items()
        if media.startswith("text/")
    ]
    assert schemas
    assert all(schema == {"type": "string"} for schema in schemas)


@pytest.mark.parametrize("name", PROCEDURES)
def test_each_mode_answers_as_the_document_says(api, shops, document, name):
    def check(content, value):
        schema = content["application/json"]["schema"] | {"components": document["components"]}
        jsonschema_rs.Draft202012Validator(schema).validate(value)

    procedure = PROCEDURES[name]
    config = {"nodeProperty": ["x", "y"]} | CONFIGS.get(name, {})
    config["yield"] = [column.name for column in procedure.columns]
    for mode in sorted(set(modes_of(procedure)) - {"stream"}):
        operation = document["paths"][f"/v1/graphs/{{graph}}/algo/{name}/{mode}"]["post"]
        body = config | {"db": {"property": "out"}} if mode == "write" else config
        check(operation["requestBody"]["content"], body)
        answer = answered(api.post(f"{shops}/algo/{name}/{mode}", json=body))
        check(operation["responses"]["200"]["content"], answer)


def test_schemathesis_finds_no_500_and_no_departure(serve, tmp_path):
    server = serve()
    server.api.put("/v1/graphs/shops")
    answered(server.api.post("/v1/graphs/shops/nodes", json=NODES))
    answered(server.api.post("/v1/graphs/shops/edges", json=EDGES))
    (tmp_path / "schemathesis.toml").write_text(
        """
        [[operations]]
        include-operation-id = "drop_graph"
        parameters = { "path.graph" = "another" }

        [parameters]
        "path.graph" = "shops"
        """
    )
    examples = os.environ.get("DENSIGRAPH_FUZZ_EXAMPLES")
    options = {
        "url": server.url,
        "checks": ",".join(CHECKS),
        "phases": "examples,coverage,fuzzing" if examples else "fuzzing",
        "max-examples": examples or 2,
        "seed": 1,
        "max-redirects": 0,
        "suppress-health-check": "all",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", DOCUMENT]
    command += [f"--{name}={value}" for name, value in options.items()]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "x" in answered(server.api.get("/v1/graphs/shops"))["nodeProperties"]
    assert "Traceback" not in server.log
