"""Seeded tables of awkward cells, as other programs write them, read back equal or are refused."""

import csv
import io
import random

import networkx as nx
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv as arrow_csv

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import read_edges, read_nodes, read_sheet
from densigraph.graph_store.files.writers import write_table

SEEDS = range(150)
WORDS = ["a", "Zoë", "New York", "NA", "Total", "-", "--", "007", "1,5", "(1,2)", "=1", "{x}", "id"]
MARKS = ['"', '""', "'", ",", ", ", ";", "\t", "|", " ", "\n", "\r\n", "\\", '\\"', "# ", "#", "% "]


def awkward(rng):
    pieces = (rng.choice(MARKS if rng.random() < 0.4 else WORDS) for _ in range(rng.randint(1, 3)))
    return "".join(pieces)


def table_of(rng):
    """Columns of text, and one that numbers the rows."""
    size = rng.randint(1, 7)
    columns = [(name, [awkward(rng) for _ in range(size)]) for name in "tuv"[: rng.randint(1, 3)]]
    columns.insert(rng.randint(0, len(columns)), ("n", [str(100 + row) for row in range(size)]))
    return dict(columns)


def by_csv(columns, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def by_arrow(columns, delimiter):
    data = io.BytesIO()
    arrow_csv.write_csv(pa.table(columns), data, arrow_csv.WriteOptions(delimiter=delimiter))
    return data.getvalue()


WRITERS = {
    "pandas": lambda table, mark: pd.DataFrame(table).to_csv(index=False, sep=mark).encode(),
    "csv": lambda table, mark: by_csv(table, delimiter=mark),
    "csv, all quoted": lambda table, mark: by_csv(table, delimiter=mark, quoting=csv.QUOTE_ALL),
    "pyarrow": by_arrow,
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_table_reads_back_equal_or_is_refused(write):
    refused = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        table, delimiter = table_of(rng), rng.choice(",,;\t|")
        data = write(table, delimiter)
        try:
            read = read_sheet(data, "csv").table.to_pydict()
        except InvalidData:
            refused += 1
            told = {
                "quote": '"',
                "escape": "none",
                "comment": "none",
                "header": True,
                "trim": False,
            }
            options = ReadOptions(delimiter=delimiter, **told)
            read = read_sheet(data, "csv", options).table.to_pydict()
        assert read == table, data
    assert refused < len(SEEDS) / 15


def test_our_own_export_reads_back_equal():
    for seed in SEEDS:
        table = table_of(random.Random(seed))
        table = {"_id": [f"{t}{n}" for t, n in zip(table["t"], table["n"], strict=True)], **table}
        data = b"".join(write_table(pa.table(table), "csv"))
        assert read_nodes(data, "csv").to_pydict() == table, data


@pytest.mark.parametrize("data", [True, False, ["weight"]])
def test_an_edge_list_reads_back_equal_or_is_refused(data):
    refused = 0
    pool = [
        "a",
        "Zoë",
        "007",
        "7",
        "1.5",
        "NA",
        "-",
        "#tag",
        "%b",
        "it's",
        "a#b",
        (1, 2),
        ("a", 1),
        3,
    ]
    for seed in SEEDS:
        rng = random.Random(seed)
        graph = nx.MultiDiGraph()
        for _ in range(rng.randint(2, 8)):
            graph.add_edge(*rng.sample(pool, 2), weight=rng.random(), kind=awkward(rng) + "x")
        graph.add_edge("y", "z", weight=1.0, kind="x")  # or words above numbers would be a header
        text = "\n".join(nx.generate_edgelist(graph, rng.choice(" \t"), data))
        try:
            read = read_edges(text.encode(), "csv").to_pylist()
        except InvalidData:
            refused += 1
            continue
        keys = ["weight", "kind"] if data is True else data or []
        assert read == [
            {"_from": str(source), "_to": str(target)} | {key: values[key] for key in keys}
            for source, target, values in graph.edges(data=True)
        ], text
    assert refused < len(SEEDS) / 2


def test_damage_neither_crashes_nor_loses_a_row():
    """Each row has a mark of its own, which must be in the table if the file is read at all."""
    for seed in range(1000):
        rng = random.Random(seed)
        delimiter = rng.choice(",;\t ")
        lines = [delimiter.join([f"row{row}", f"{row}.5", "word"]) for row in range(6)]
        for _ in range(rng.randint(1, 3)):
            row = rng.randrange(len(lines))
            at = rng.choice([len("row0"), len("row0,"), len("row0,0.5,"), len(lines[row])])
            lines[row] = lines[row][:at] + rng.choice([*MARKS, *"()[]{}"]) + lines[row][at:]
        text = "\n".join([delimiter.join(["name", "x", "t"]), *lines])
        try:
            names = read_nodes(text.encode(), "csv")["name"].to_pylist()
        except InvalidData:
            continue
        assert [name[:4] for name in names if name[:3] == "row"] == [f"row{n}" for n in range(6)], (
            text
        )


def test_noise_is_read_or_refused():
    for seed in range(1000):
        rng = random.Random(seed)
        pieces = [
            *MARKS,
            *WORDS,
            *"\n\n\n\r0123()[]{}:²",
            "_id",
            ":ID",
            "x:int[]",
            "source",
            "target",
        ]
        text = "".join(rng.choices(pieces, k=rng.randint(1, 25)))
        try:
            table = rng.choice([read_nodes, read_edges])(text.encode(), "csv")
        except InvalidData:
            continue
        assert len(table) <= len(text.splitlines())
