"""JSON tables: one rule at every size, wrapped rows, and a parser that loses nothing."""

import json
import random
from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files import json_text
from densigraph.graph_store.files.allowance import NeedsMemory, allowing
from densigraph.graph_store.files.graphs import GRAPH_MEDIA_TYPES, read_graph
from densigraph.graph_store.files.json_text import Json
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import notes_of, read_nodes

WRITERS = {"json": json.dumps, "ndjson": lambda rows: "\n".join(map(json.dumps, rows))}


@pytest.fixture(params=[7, 64, 1 << 20], ids="pieces-of-{}".format)
def pieces(request, monkeypatch):
    monkeypatch.setattr(json_text, "_PIECE_BYTES", request.param)


def read(rows, format="json", **options):
    return read_nodes(WRITERS[format](rows).encode(), format, ReadOptions(**options))


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("fill", [3, 40_000])
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: [x]], ids=["number", "list"])
def test_a_whole_number_is_never_rounded(format, fill, wrap):
    big, fractions = {"x": wrap(2**53 + 1)}, [{"x": wrap(1.5), "pad": "..."}] * fill
    for rows, row in [([*fractions, big], fill + 1), ([big, *fractions], 1)]:
        with pytest.raises(InvalidData, match=f"Row {row}: 'x' .* exactly.*skipColumns"):
            read(rows, format)
    assert read([{"x": wrap(1)}] * fill + [big], format)["x"][-1].as_py() == big["x"]


@pytest.mark.parametrize("format", WRITERS)
def test_types_and_errors_do_not_depend_on_the_pieces(format, pieces):
    rows = [{}, {"a": None, "v": []}, {"a": 1, "v": [1]}, {"a": 0.5, "v": [0.5], "_id": 7}]
    assert read(rows, format).to_pydict() == {
        "a": [None, None, 1.0, 0.5],
        "v": [None, [], [1.0], [0.5]],
        "_id": [None, None, None, "7"],
    }
    for odd, word in [("1", "string"), (True, "boolean"), ([1], "list of numbers")]:
        with pytest.raises(InvalidData, match=f"Row 5: 'a' is a {word}.* it is a number"):
            read([*rows, {"a": odd}], format)
    assert read([*rows, {"a": {"b": 1}}], format, skipColumns="A, _id").column_names == ["v"]


def test_an_error_gives_its_line_in_the_whole_file(pieces):
    with pytest.raises(InvalidData, match="line 31 column 9"):
        read_nodes(b"[" + b'{"x": 1},\n' * 30 + b'{"x": 1 2}]', "json")
    with pytest.raises(InvalidData, match="Line 61 "):
        read_nodes(b'{"x": 1}\n\n' * 30 + b'{"x": 1}, {"x": 2}\n', "ndjson")


def test_tagged_times_are_timestamps():
    time = {"$timestamp": "2026-12-02T01:00:00+01:00"}
    moment = datetime(2026, 12, 2, tzinfo=UTC)
    assert read([{"at": time, "all": [time]}]).to_pylist() == [{"at": moment, "all": [moment]}]


@pytest.mark.parametrize("orient", ["records", "table", "split"])
def test_a_data_frame_is_read_in_each_orientation_that_names_its_rows(orient):
    frame = pd.DataFrame({"x": [1.5, 2.5], "s": ["a", None]})
    text = frame.to_json(orient=orient, index=orient == "split")
    assert read_nodes(text.encode(), "json").to_pydict() == {"x": [1.5, 2.5], "s": ["a", None]}


def test_rows_may_be_wrapped(pieces):
    rows = [{"x": 1}, {"x": 2}]
    assert read({"customers": rows}).to_pylist() == rows
    table = read({"count": 2, "data": rows, "page": {"next": None}})
    assert table.to_pylist() == rows
    assert "'count', 'page'" in notes_of(table)[0]
    assert len(read({"data": []})) == 0


@pytest.mark.parametrize(
    "text",
    [
        '{"data": [{"x": 1}], "more": [{"x": 2}]}',
        '{"data": [{"x": 1}], "data": [{"x": 2}]}',
        '{"data": [{"x": 1}], "n": 1}\n{"data": [{"x": 2}], "n": 2}',
        '{"data": [{"x": 1}], "n": tru}',
        '{"name": "a", "friends": [{"x": 1}]}',
        '{"x": [1, 2], "y": [3, 4]}',
        '{"x": {"0": 1, "1": 2}, "y": {"0": 3, "1": 4}}',
    ],
)
def test_an_object_that_is_not_plainly_one_table_is_refused(text):
    with pytest.raises(InvalidData):
        read_nodes(text.encode(), "json")


def test_unlike_keys_are_charged_or_refused_before_they_are_expanded():
    with pytest.raises(TooLarge, match="different keys"):
        read([{f"k{at % 4000}": 1} for at in range(24_000)])
    with allowing(1 << 20), pytest.raises(NeedsMemory):
        read([{f"k{at}": 1} for at in range(2000)])


def test_no_call_of_the_parser_takes_a_whole_large_body(monkeypatch):
    sizes, parse = [], json_text.from_json
    monkeypatch.setattr(
        json_text, "from_json", lambda text, **kw: sizes.append(len(text)) or parse(text, **kw)
    )
    rows = [{f"k{at % 7}": "},[" * 30} for at in range(50_000)]
    assert len(read({"data": rows})) == len(rows)
    assert max(sizes) < 1.1 * 2**20
    with pytest.raises(TooLarge, match="values"):
        read_nodes(b'[{"x": [' + b"[]," * 2_000_000 + b"[]]}]", "json")


awkward = st.text('a"\\,:[]{} \né', max_size=6)
documents = st.recursive(
    st.none() | st.integers() | awkward,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(awkward, inner, max_size=4),
)


@settings(max_examples=150)
@given(documents, st.integers(1, 20), st.randoms(use_true_random=False))
def test_the_parser_agrees_with_the_standard_library_even_on_damage(value, size, chance):
    whole = json.dumps(value, indent=chance.choice([None, 1]))
    at = chance.randrange(len(whole))
    damaged = whole[:at] + chance.choice(['"', ",", "]", "}", "\\", ""]) + whole[at + 1 :]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_PIECE_BYTES", size)
        assert Json.of(whole.encode()).value() == value
        try:
            found = Json.of(damaged.encode()).value()
        except InvalidData as error:
            if "twice" not in str(error):
                with pytest.raises(json.JSONDecodeError):
                    json.loads(damaged)
        else:
            assert found == json.loads(damaged)


@pytest.mark.parametrize("format", WRITERS)
def test_a_damaged_file_loses_no_row(format, pieces):
    rows = [{"_id": f"n{at}", "s": 'a"},{\\', "v": [at]} for at in range(6)]
    whole, chance, accepted = WRITERS[format](rows), random.Random(3), 0
    for _ in range(200):
        at = chance.randrange(len(whole))
        text = whole[:at] + chance.choice(['"', ",", "]", "}", "\n", "1", ""]) + whole[at + 1 :]
        try:
            table = read_nodes(text.encode(), format)
        except InvalidData:
            continue
        accepted += 1
        assert len(table) == len(rows)
    assert accepted


@pytest.mark.parametrize(("format", "layout"), [("json", "[%s,%s]"), ("ndjson", "%s\n%s")])
def test_a_key_twice_in_a_row_is_refused(format, layout, pieces):
    first = json.dumps({"x": 0, "note": 'at 09:00 : "x": 1'})
    assert read_nodes((layout % (first, '{"x":1}')).encode(), format)["x"].to_pylist() == [0, 1]
    for row in ('{"x":1,"x":2}', '{"x" : 1, "y" : 2, "x" : 3}'):
        with pytest.raises(InvalidData, match="'x' twice"):
            read_nodes((layout % (first, row)).encode(), format)


@pytest.mark.parametrize(
    "row",
    [
        '{"a": {"x": 1, "x": 2}}',
        '{"x": {"a": 1}, "x": {"b": 2}}',
        '{"a": [{"b": {"x": "09:00", "\\u0078": 2}}]}',
        '{"a": {"x": 1, "x": "\\u003a"}}',
    ],
)
@pytest.mark.parametrize(
    ("format", "layout"),
    [
        ("json", "[%s]"),
        ("ndjson", "{}\n%s"),
        ("geojson", '{"type":"FeatureCollection","features":[{"type":"Feature","properties":%s}]}'),
        ("node-link", '{"nodes": [{"id": 1, "at": %s}], "links": []}'),
        ("apoc-json", '{"type": "node", "id": "1", "properties": %s}'),
    ],
)
def test_a_key_twice_at_any_depth_is_refused(row, format, layout, pieces):
    read = read_graph if format in GRAPH_MEDIA_TYPES else read_nodes
    with pytest.raises(InvalidData, match="twice"):
        read((layout % row).encode(), format)


def test_one_key_in_several_objects_is_no_repeat():
    text = (
        '{"x": {"x": 1, "t": "\\u003a \\": "}, "y": [{"x": 1e999}, {"x": 123456789012345678901}]}'
    )
    assert json_text.parse_json(text) == json.loads(text)
