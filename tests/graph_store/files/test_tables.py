"""Each format of table: what is written reads back, and bad files get clean errors."""

import csv
import io
import json
import random
import zipfile
from contextlib import suppress
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.graph_store.errors import InvalidData, StoreError, TooLarge
from densigraph.graph_store.files import source
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import MEDIA_TYPES, notes_of, read_nodes, rows_to_table
from densigraph.graph_store.files.writers import check_writable, write_parts, write_table

NODES = pa.table(
    {
        "_id": ["007", "-1", "=1+1", 'a,"b"\né', "# c"],
        "_labels": [["a"], [], None, ["b", "c;d"], ["a"]],
        "whole floats": [1.0, -2.0, None, 1e300, 0.0],
        "exact": [0.1 + 0.2, 5e-324, 1 / 3, -1e-7, None],
        "count": [-1, 2**63 - 1, None, 0, 5],
        "zip": ["1", "2", None, "30", "4"],
        "vector": [[1.0, 2.0], None, [], [0.1, 3.0], [4.0]],
        "flag": [True, None, False, True, True],
        "a:int": ["@x", "'=y", "NA", None, "<&>"],
        "latitude": [1.5, None, -90.0, 0.1 + 0.2, 0.0],
        "longitude": [2.5, None, 180.0, 1 / 3, 0.0],
    }
)


def written(table, format):
    return b"".join(write_table(table, format))


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_nodes_read_back(format):
    assert read_nodes(written(NODES, format), format) == NODES
    assert read_nodes(written(NODES[2:], format), format).to_pylist() == NODES[2:].to_pylist()
    assert len(read_nodes(written(NODES[:0], format), format)) == 0


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet", "arrow"])
def test_timestamps_and_infinity_read_back(format):
    time = datetime(2024, 2, 1, 3, 4, 5, 6, UTC)
    table = pa.table({"_id": ["a"], "at": [time], "x": [float("-inf")]})
    assert read_nodes(written(table, format), format) == table


words = st.text("ab1 .,;|\t\r\n\"'#%=+-@[]:\\é\xa0\x01", max_size=5)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(words.filter(len), st.none() | words, st.floats(allow_nan=False)), min_size=1
    )
)
def test_any_text_and_float_reads_back_from_csv(rows):
    rows = [dict(zip(["_id", "s", "x"], row, strict=True)) for row in rows]
    assert read_nodes(written(rows_to_table(rows), "csv"), "csv").to_pylist() == rows


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.none() | st.text(), st.floats(allow_nan=False, allow_infinity=False))))
def test_json_is_what_the_standard_library_reads(rows):
    rows = [{'"s"': text, "x": number, "l": [text, "a"]} for text, number in rows]
    table = rows_to_table(rows)
    assert json.loads(written(table, "json")) == rows
    assert [json.loads(line) for line in written(table, "ndjson").splitlines()] == rows


def test_json_has_null_for_what_is_not_finite():
    table = pa.table({"x": [float("nan"), float("inf")], "v": [[float("nan")], None]})
    assert json.loads(written(table, "json")) == [{"x": None, "v": [None]}, {"x": None, "v": None}]


def test_json_of_the_types_that_queries_give():
    table = pa.table(
        {
            "kind": pa.array(["core", None]).dictionary_encode(),
            "node": [{"a": 1}, None],
            "lists": [[[1], []], None],
            "nothing": pa.nulls(2),
        }
    )
    assert json.loads(written(table, "json")) == table.to_pylist()


def test_csv_holds_no_formula():
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "a;=1", "-1"]
    table = pa.table({"=name": texts, "cluster": [-1] * len(texts)})
    rows = list(csv.reader(io.StringIO(written(table, "csv").decode())))
    assert [row[0] for row in rows] == [
        *("'=name", "'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "'\t=1", "' =1", "a;=1", "-1")
    ]
    assert {row[1] for row in rows[1:]} == {"-1"}
    assert b'"a;=1"' in written(table, "csv")


@pytest.mark.parametrize("format", ["json", "ndjson", "csv", "arrow"])
def test_a_large_table_comes_in_pieces(format):
    table = pa.table({"_id": pa.array(range(400_000)).cast(pa.string()), "x": range(400_000)})
    pieces = list(write_table(table, format))
    assert len(pieces) > 2
    assert max(map(len, pieces)) < 5 << 20
    assert read_nodes(b"".join(pieces), format) == table


@pytest.mark.parametrize("early", ["a", 12])
@pytest.mark.parametrize(
    "late", [{"x": 0.5}, {"new": "2020-01-01"}, {"s": "},{"}, {"_id": 7}, {"_id": "007"}]
)
def test_a_late_row_of_large_json_is_read_like_an_early_one(early, late):
    rows = [{"_id": early, "x": 1, "s": "2020-01-01"}] * 10_000 + [late]
    for text, format in [(json.dumps(rows), "json"), ("\n".join(map(json.dumps, rows)), "ndjson")]:
        assert read_nodes(text.encode(), format) == rows_to_table(rows)


def test_json_ids_and_labels_are_loose_but_values_are_not():
    table = read_nodes(b'[{"_id": 7, "_labels": "a"}, {"_id": "007", "x": "1"}]', "json")
    assert table.to_pydict() == {"_id": ["7", "007"], "_labels": [["a"], None], "x": [None, "1"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"x": 1.5}, {"x": true}]', "Row 2: 'x' is a boolean"),
        ('[{"x": [1, "a"]}]', "list of strings"),
        ('[{"x": {"y": 1}}]', "nested object"),
        ('[{"x": 100000000000000000000}]', "exactly"),
        ('[{"x": 1}, 2]', "Row 2 is not an object"),
        ("[" + '{"x": 1},' * 40_000 + "null]", "Row 40001 is not an object"),
        ('{"x": 1}', "array of rows"),
        ("[" * 500_000, "recursion limit"),
    ],
    ids=range(8),
)
def test_bad_json_names_its_fault(text, cause):
    with pytest.raises(InvalidData, match=cause):
        read_nodes(text.encode(), "json")


def test_rows_with_no_keys_are_still_rows():
    assert len(read_nodes(b"[{}, {}]", "json")) == 2


def test_too_many_keys_are_refused():
    with pytest.raises(TooLarge, match="columns"):
        rows_to_table([{str(key): 1} for key in range(20_000)])


def test_compressed_columns_are_unpacked_within_a_limit(monkeypatch):
    monkeypatch.setattr(source, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    repeated = pa.table({"s": pa.repeat("x" * 1000, 20_000)})
    packed = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(packed, repeated.schema, options=options) as writer:
        writer.write(repeated)
    files = [(written(repeated, "parquet"), "parquet"), (packed.getvalue().to_pybytes(), "arrow")]
    for data, format in files:
        with pytest.raises(TooLarge, match="expands"):
            read_nodes(data, format)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_the_sheet_with_a_table_is_found_or_asked_for():
    rows = [["Title"], [], [None, "Id", "x"], [None, "007", 1.5], [None, 8, 2]]
    table = read_nodes(workbook(About=[["Read me"]], Data=rows), "xlsx")
    assert table.to_pydict() == {"_id": ["007", "8"], "x": [1.5, 2.0]}
    assert "'Data'" in notes_of(table)[0]
    two = workbook(A=rows, B=rows[:-1])
    with pytest.raises(InvalidData, match="`sheet`"):
        read_nodes(two, "xlsx")
    assert len(read_nodes(two, "xlsx", ReadOptions(sheet="b"))) == 1


def test_a_formula_that_was_never_computed_is_not_an_empty_cell():
    with pytest.raises(InvalidData, match="formula"):
        read_nodes(workbook(A=[["x", "y"], [1, "=A2*2"], [2, "=A3*2"]]), "xlsx")


def test_a_workbook_may_not_define_entities():
    original = zipfile.ZipFile(io.BytesIO(written(NODES, "xlsx")))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in original.namelist():
            doctype = b'<!DOCTYPE worksheet [<!ENTITY a "b">]>' * ("sheet1" in name)
            archive.writestr(name, doctype + original.read(name))
    with pytest.raises(InvalidData, match="Entit"):
        read_nodes(file.getvalue(), "xlsx")


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_a_damaged_file_is_read_or_refused_cleanly(format):
    whole, chance, refused = written(NODES, format), random.Random(1), 0
    for _ in range(150):
        data = bytearray(whole)
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 1, 9999])] = chance.choice([b"", b'"', b"\n", b"\xff"])
        refused += 1
        with suppress(StoreError):
            read_nodes(bytes(data), format).validate(full=True)
            refused -= 1
    assert refused


@settings(max_examples=25)
@given(
    st.lists(
        words.filter(len) | st.sampled_from(["_x000D_", "_x005F_", "#N/A", "<r>a</r>"]), min_size=1
    )
)
def test_any_text_reads_back_from_a_workbook(texts):
    table = pa.table({"_id": [f"n{at}" for at in range(len(texts))], "s": texts})
    check_writable(table, "xlsx")
    assert read_nodes(written(table, "xlsx"), "xlsx") == table


def test_text_in_a_workbook_is_never_a_formula_or_an_error():
    table = pa.table({"=name": ["=1+1", "#N/A"], "x": [0.1 + 0.2, 1.0]})
    sheet = openpyxl.load_workbook(io.BytesIO(written(table, "xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        *(("=name", "s"), ("=1+1", "s"), ("#N/A", "s"))
    ]
    assert sheet["B2"].value == 0.1 + 0.2


@pytest.mark.parametrize(
    ("table", "format"),
    [
        (pa.table({"s": ["a", "\x01" * 5000]}), "xlsx"),
        (pa.table({"v": [[0.123456789] * 4000]}), "xlsx"),
        (pa.table({"x": pa.nulls(2**20)}), "xlsx"),
        (pa.table({"empty": [{}]}), "parquet"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_writing(table, format):
    with pytest.raises(StoreError, match="hold"):
        check_writable(table, format)


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_parts_make_one_file(format):
    data = b"".join(write_parts(lambda: [NODES[:0], NODES[:3], NODES[3:]], format))
    assert read_nodes(data, format) == NODES


def test_times_in_a_workbook_are_read_alike_at_midnight():
    times = [datetime(2024, 2, 1), datetime(2024, 2, 1, 9, 30)]
    table = read_nodes(workbook(A=[["x", "at"], *enumerate(times)]), "xlsx")
    assert table["at"].to_pylist() == [time.replace(tzinfo=UTC) for time in times]


@pytest.mark.parametrize(("text", "value"), [("2,5", 2.5), ("2.5", 2.5), (None, None)])
def test_a_number_in_a_workbook_has_no_separators(text, value):
    rows = [["id", "x", "y"], ["a", 1.234, 1.001], ["b", text, 2.002], ["c", 3.125, 3.003]]
    table = read_nodes(workbook(A=rows), "xlsx").to_pydict()
    assert (table["x"], table["y"]) == ([1.234, value, 3.125], [1.001, 2.002, 3.003])


def test_periods_are_not_read_as_their_ordinals():
    frame = pd.DataFrame({"p": pd.period_range("2024-01", periods=2, freq="M")})
    data = frame.assign(iv=pd.interval_range(0, 2)).to_parquet()
    with pytest.raises(InvalidData, match="periods"):
        read_nodes(data, "parquet")
    table = read_nodes(data, "parquet", ReadOptions(skipColumns="p"))
    assert table.to_pydict() == {"iv.left": [0, 1], "iv.right": [1, 2]}


@pytest.mark.parametrize("key", ["elements", "graph"])
def test_an_empty_array_beside_the_real_rows_is_not_the_table(key):
    with pytest.raises(InvalidData):
        read_nodes(json.dumps({"data": [], key: {"nodes": [{"id": 1}]}}).encode(), "json")


def test_codes_in_a_workbook_keep_the_zeros_that_are_shown():
    book = openpyxl.Workbook()
    for row in [["id", "zip", "n"], [7, 501, 1], [8, None, 2], [9, 10115, 3]]:
        book.active.append(row)
    for place in ("A2", "B2", "B3", "B4"):
        book.active[place].number_format = "00000"
    book.save(file := io.BytesIO())
    assert read_nodes(file.getvalue(), "xlsx").to_pydict() == {
        "_id": ["00007", "8", "9"],
        "zip": ["00501", None, "10115"],
        "n": [1, 2, 3],
    }
