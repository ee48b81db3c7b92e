"""The round trip in docs/migrating.md, with Ladybug in the place of Neo4j."""

import csv
import json
import re
from pathlib import Path

import ladybug

PAGE = (Path(__file__).parents[3] / "docs/migrating.md").read_text("utf-8")


def exported():
    """Nine accounts as APOC writes them. Four share one device, and four another."""
    for number in range(9):
        properties = {"accountId": f"A{number}"}
        yield {"type": "node", "id": str(number), "labels": ["Account"], "properties": properties}
    for id in ("20", "21"):
        yield {"type": "node", "id": id, "labels": ["Device"]}
    for number in range(8):
        ends = {"start": {"id": str(number)}, "end": {"id": str(20 + number // 4)}}
        yield {"type": "relationship", "id": str(number), "label": "USES", **ends}


def test_the_labels_go_back_to_their_accounts(command):
    Path("graph.json").write_text("\n".join(map(json.dumps, exported())))
    [arguments] = re.findall(r"^densigraph (cluster graph.json .*)", PAGE, re.MULTILINE)
    assert not command(*arguments.split()).refusal
    lines = csv.DictReader(Path("rings.csv").read_text().splitlines())
    rows = [{name: line[name] or None for name in ("accountId", "cluster")} for line in lines]

    [statement] = re.findall(r"LOAD CSV .*? AS row(.*?)```", PAGE, re.DOTALL)
    database = ladybug.Connection(ladybug.Database(buffer_pool_size=1 << 27, max_db_size=1 << 30))
    database.execute("CREATE NODE TABLE Account(accountId STRING PRIMARY KEY, ring INT64)")
    database.execute("UNWIND range(0, 8) AS n CREATE (:Account {accountId: 'A' + to_string(n)})")
    database.execute(
        f"UNWIND $rows AS row {statement.replace('toInteger', 'to_int64')}", {"rows": rows}
    )
    rings = database.execute("MATCH (a) RETURN a.ring ORDER BY a.accountId").get_all()
    assert rings == [[0]] * 4 + [[1]] * 4 + [[-1]]
