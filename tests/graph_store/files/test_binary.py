"""Parquet, Arrow and numpy files as other tools write them."""

import io
import random
import uuid
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from densigraph.graph_store.errors import InvalidData, StoreError, TooLarge
from densigraph.graph_store.files.allowance import NeedsMemory, allowing
from densigraph.graph_store.files.lakes import refuse_table_format
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import read_edges, read_nodes
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

FORMATS = ["parquet", "arrow"]
ID = uuid.UUID("123e4567-e89b-12d3-a456-426614174000")


def written(table, format, **options):
    file = io.BytesIO()
    if format == "parquet":
        pq.write_table(table, file, **options)
    else:
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write(table)
    return file.getvalue()


def stored(data, format, **options):
    transaction = Transaction(Snapshot.empty())
    transaction.add_nodes(read_nodes(data, format, ReadOptions(**options)))
    return transaction.snapshot.nodes.to_pydict()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("index", "ids"),
    [
        (pd.RangeIndex(10, 40, 10, name="customer"), ["10", "20", "30"]),
        (pd.Index([7, 3, 4], name="customer"), ["7", "3", "4"]),
        (pd.Index(["b", "a", "c"]), ["b", "a", "c"]),
        (pd.CategoricalIndex(["b", "a", "c"], name="kind"), ["b", "a", "c"]),
    ],
)
def test_the_index_of_a_data_frame_gives_the_ids(format, index, ids):
    data = written(pa.table(pd.DataFrame({"x": [1.0, 2.0, 3.0]}, index)), format)
    nodes = stored(data, format)
    assert (nodes["_id"], nodes.keys()) == (ids, {"_id", "_labels", "x"})


def test_an_index_that_is_not_ids_stays_a_column():
    def read(index, **columns):
        frame = pd.DataFrame({"x": [1, 2], **columns}, index)
        return read_nodes(frame.to_parquet(), "parquet").to_pydict()

    assert read(pd.Index([5, 5], name="day")) == {"x": [1, 2], "day": [5, 5]}
    assert read(pd.RangeIndex(2, name="n"), id=["a", "b"])["_id"] == ["a", "b"]
    assert read(pd.RangeIndex(2)) == {"x": [1, 2]}
    edges = pd.DataFrame({"source": [1], "target": [2]}, pd.RangeIndex(1, name="edge"))
    assert read_edges(edges.to_parquet(), "parquet").column_names == ["edge", "_from", "_to"]


def test_sparks_far_dates_are_kept():
    times = [datetime(9999, 12, 31, tzinfo=UTC), datetime(1, 1, 2, tzinfo=UTC)]
    table = pa.table({"at": times})
    data = written(table, "parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert stored(data, "parquet")["at"] == times


def category(values, text):
    return pa.DictionaryArray.from_arrays(pa.array([0, None], pa.uint32()), pa.array(values, text))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("column", "name", "value"),
    [
        (pa.array([ID.bytes, None], pa.uuid()), "c", str(ID)),
        (category(["a"], pa.large_string()), "c", "a"),
        (pa.array(["a", None], pa.string_view()), "c", "a"),
        (pa.array(["é".encode(), None]), "c", "é"),
        (pa.array([{"a": {"b": 1}}, None]), "c.a.b", 1),
        (pa.array([time(9, 30), None]), "c", "09:30:00.000000"),
        (pa.array([timedelta(minutes=1, milliseconds=500), None]), "c", 60.5),
        (pa.array([[timedelta(seconds=2)], None]), "c", [2.0]),
        (pa.array([Decimal("0.10"), None]), "c", 0.1),
        (pa.array([2**63 + 5, None], pa.uint64()), "c", str(2**63 + 5)),
        (pa.array([Decimal(10**30 + 1), None]), "c", str(10**30 + 1)),
        (pa.array([[[1], []], None]), "c", "[[1],[]]"),
        (pa.array([[{"a": "x"}], None]), "c", '[{"a":"x"}]'),
        (
            pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
            "c",
            '[{"key":"k","value":1}]',
        ),
    ],
)
def test_each_type_is_read(format, column, name, value):
    assert stored(written(pa.table({"c": column}), format), format)[name] == [value, None]


def test_categories_as_polars_writes_them_are_read():
    table = pa.table({"c": category(["a"], pa.string_view())})
    assert stored(written(table, "arrow"), "arrow")["c"] == ["a", None]


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_each_encoding_of_text_is_read(encoding):
    table = pa.table({"s": [f"name {at}" for at in range(3000)], "l": [["a", "ab"]] * 3000})
    encodings = dict.fromkeys(["s", "l.list.element"], encoding)
    data = written(table, "parquet", use_dictionary=False, column_encoding=encodings)
    assert read_nodes(data, "parquet").to_pydict() == table.to_pydict()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("photo", [b"\xff\xd8", b"\0\1"])
def test_a_column_that_cannot_be_stored_is_named_and_can_be_left_out(format, photo):
    data = written(pa.table({"x": [1], "Photo": [photo]}), format)
    with pytest.raises(InvalidData, match=r"'Photo' holds binary.*`skipColumns`"):
        read_nodes(data, format)
    assert read_nodes(data, format, ReadOptions(skipColumns="photo")).to_pydict() == {"x": [1]}


def test_a_damaged_description_of_a_column_is_refused():
    data = written(pa.table({"a": [1, None], "x": [1, None]}), "parquet", store_schema=False)
    optional, required = b"\x25\x02\x18\x01x", b"\x25\x00\x18\x01x"
    with pytest.raises(InvalidData, match="histogram"):
        read_nodes(data.replace(optional, required), "parquet")


def repeated(value, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), pa.array([value]))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda texts: texts,
        lambda texts: pa.StructArray.from_arrays([texts], ["a"]),
        lambda texts: pa.ListArray.from_arrays([0, len(texts)], texts),
    ],
    ids=["alone", "struct", "list"],
)
@pytest.mark.parametrize("value", ["x" * 10_000, b"x" * 10_000], ids=["text", "binary"])
def test_a_dictionary_is_charged_before_it_is_expanded(format, wrap, value):
    data = written(pa.table({"s": wrap(repeated(value, 25_000))}), format, store_schema=False)
    with allowing(20 << 20), pytest.raises(NeedsMemory) as stop:
        read_nodes(data, format)
    assert stop.value.needed >= 250e6
    with pytest.raises(TooLarge, match="expands"):
        read_nodes(written(pa.table({"s": wrap(repeated(value, 50_000))}), format), format)


def test_text_that_repeats_its_prefix_is_charged_as_it_expands():
    table = pa.table({"s": pa.repeat("x" * 10_000, 6000)})
    data = written(table, "parquet", use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    with allowing(1 << 20), pytest.raises(NeedsMemory) as stop:
        read_nodes(data, "parquet")
    assert stop.value.needed < 20e6


CELLS = [
    st.text(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.booleans(),
    st.datetimes(timezones=st.just(UTC)),
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=3),
]


@settings(max_examples=40)
@given(st.data(), st.sampled_from(FORMATS), st.sampled_from(["none", "snappy", "zstd"]))
def test_any_typed_table_is_stored_as_written(data, format, compression):
    rows = data.draw(st.lists(st.tuples(*(st.none() | cell for cell in CELLS)), max_size=5))
    rows.append(("NA", 1, 1.0, True, datetime(2024, 1, 1, tzinfo=UTC), [1.0]))
    columns = dict(zip("abcdef", map(list, zip(*rows, strict=True)), strict=True))
    file = written(pa.table(columns), format, compression=compression, row_group_size=2)
    nodes = stored(file, format)
    assert {name: nodes[name] for name in columns} == columns


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def test_numpy_arrays_are_rows():
    matrix = np.array([[2**60 + 1, 2], [3, 4]], ">i8")
    for save in (np.save, np.savez_compressed):
        table = read_nodes(saved(save, matrix), "npy")
        assert table.to_pydict() == {"column1": [2**60 + 1, 3], "column2": [2, 4]}
    named = saved(np.savez, X=np.eye(2, dtype="f4", order="F"), id=np.array(["a", "b"]), k=3)
    with pytest.raises(InvalidData, match=r"'k': \(\).*skipColumns"):
        read_nodes(named, "npy")
    nodes = stored(named, "npy", skipColumns="k")
    assert (nodes["_id"], nodes["X"]) == (["a", "b"], [[1, 0], [0, 1]])
    records = np.array([(1.5, b"a")], [("x", "f8"), ("s", "S3")])
    assert read_nodes(saved(np.save, records), "npy").to_pylist() == [{"x": 1.5, "s": "a"}]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (saved(sparse.save_npz, sparse.eye(3, format="csr")), "sparse matrix"),
        (saved(np.save, np.array([{}], object)), "Python objects"),
        (saved(np.save, np.zeros((2, 2, 2))), "dimensions"),
        (saved(np.save, np.zeros(2, complex)), "complex"),
    ],
    ids=range(4),
)
def test_other_numpy_files_are_named_for_what_they_are(data, cause):
    with pytest.raises(InvalidData, match=cause):
        read_nodes(data, "npy")


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_damaged_numpy_file_is_read_or_refused_cleanly(save):
    whole, chance = saved(save, np.eye(3)), random.Random(1)
    for _ in range(150):
        data = bytearray(whole)
        data[chance.randrange(len(data))] = chance.randrange(256)
        with suppress(StoreError):
            read_nodes(bytes(data), "npy").validate(full=True)


@pytest.mark.parametrize(
    "log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"]
)
def test_a_table_format_is_not_read_as_its_files(tmp_path, log):
    table = tmp_path / "lake" / "table"
    (table / "day=1").mkdir(parents=True)
    refuse_table_format(table)
    (table / log).parent.mkdir()
    (table / log).touch()
    for folder in (table, table.parent, table / "day=1"):
        with pytest.raises(InvalidData, match="deleted"):
            refuse_table_format(folder)
