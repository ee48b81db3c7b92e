"""A table as people save it reads like the clean one, or is refused with the cause."""

import gzip

import pytest

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files import source
from densigraph.graph_store.files.cells import stray_cell
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import notes_of, read_edges, read_nodes

CLEAN = "id,town,x,n\n007,Zoë,1.5,1200\n7,Xánthi,-2.25,\n010,NA,0.125,3\n"
ROWS = [
    {"_id": "007", "town": "Zoë", "x": 1.5, "n": 1200},
    {"_id": "7", "town": "Xánthi", "x": -2.25, "n": None},
    {"_id": "010", "town": "NA", "x": 0.125, "n": 3},
]
HEADER, BODY = CLEAN.split("\n", 1)


def nodes(text, **options):
    return read_nodes(text.encode(), "csv", ReadOptions(**options))


def edges(text, **options):
    return read_edges(text.encode(), "csv", ReadOptions(**options))


SAVED = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "and thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
    "aligned and quoted": CLEAN.replace(",\n", ",NA \n").replace("Zoë", '"Zoë"').replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "space before quote": CLEAN.replace(",Zoë", ', "Zoë"'),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Survey of towns, 2024\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "merged headings": "Place,,Measures,n of\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# a, b, c, d\n#\n" + CLEAN.replace("\n7", "\n# e, f, g, h\n7"),
    "header in a comment": "# " + CLEAN,
    "rule": f"{HEADER}\n--,--,--,--\n{BODY}",
    "blank rows": "\n\n" + CLEAN.replace("\n7", "\n\n,,,\n  \n7") + ",,,\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing in rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "NA": CLEAN.replace(",\n", ",NA\n"),
    "spreadsheet error": CLEAN.replace(",\n", ",#N/A\n"),
    "upper-case id": CLEAN.replace("id", "ID"),
    "minus sign": CLEAN.replace("-", "−"),
    "accountant": CLEAN.replace("-2.25", "(2.25)"),
    "totals": CLEAN + "Total,,-0.625,1203\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_table_reads_like_the_clean_one(text):
    table = nodes(text)
    assert table.to_pylist() == ROWS
    assert table.schema.types == nodes(CLEAN).schema.types


def test_what_was_skipped_is_noted():
    assert notes_of(nodes(CLEAN)) == []
    assert "Survey of towns" in notes_of(nodes(SAVED["title"]))[0]
    assert "# e, f" in notes_of(nodes(SAVED["comments"]))[0]
    assert "line 1 as data" in notes_of(edges("user device\nu1 d1\n"))[0]
    assert "totals" in notes_of(nodes(SAVED["totals"]))[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b\n1,234;5\n", "`decimal`"),
        ("a;b\n1.234;5\n", "`decimal`"),
        ('a,b\n1.234,"1,2"\n', "`decimal`"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 cells"),
        ("a b\n1 2\n\n3\n6 7\n", "Line 4 has 1 cells"),
        ("1 2\n1 2 3\n4 5 6\n", "Line 1"),
        ("x\n1,5\n2,5\n", "`delimiter`"),
        ('a,b\n1,"x\n2,y\n', "line 2 is never closed"),
        ("a,a\n1,2\n", "Two columns"),
        ("x,y\ncm,kg\n1,2\n3,4\n", "units"),
        ("0,1\n0.5,1.5\n2.5,3.5\n", "`header`"),
        ("country,2019,2020\nMali,4,5\n", "`header`"),
        ("id,x\n1,2\n1,3\n", "`idColumn`"),
        ("_id,n:int\na,many\n", "declared as int"),
        ("\n", "empty"),
    ],
)
def test_doubt_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidData, match=cause):
        nodes(text)


def test_options_settle_the_doubts():
    assert nodes("a;b\n1,234;5\n", decimal=",")["a"].to_pylist() == [1.234]
    assert nodes("a;b\n1,234;5\n", decimal=".")["a"].to_pylist() == [1234]
    assert nodes("x\n1,5\n2,5\n", delimiter=";")["x"].to_pylist() == [1.5, 2.5]
    assert nodes("0,1\n0.5,1.5\n", header=True).to_pylist() == [{"0": 0.5, "1": 1.5}]
    assert nodes("1 2\n3 4\n", columns="_id,x").to_pydict() == {"_id": ["1", "3"], "x": [2, 4]}
    assert nodes("a,b\n1,2\n", columns="x,y").to_pylist() == [{"x": 1, "y": 2}]
    assert nodes("id,x\n1,2\n1,3\n", idColumn="").column_names == ["id", "x"]
    assert nodes("Key,x\n01,2\n", idColumn="key", label="a").to_pylist() == [
        {"_id": "01", "x": 2, "_labels": ["a"]}
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding):
    data = CLEAN.encode(encoding)
    with pytest.raises(InvalidData, match="`encoding`"):
        read_nodes(data, "csv")
    assert read_nodes(data, "csv", ReadOptions(encoding=encoding)).to_pylist() == ROWS


@pytest.mark.parametrize(
    "odd", ["007", "0x1F", "about 2", "123456789012345678901234567890", "01/02/2024", "1,2,3"]
)
def test_one_late_cell_keeps_a_column_as_it_was_written(odd):
    cells = [*map(str, range(5000)), odd]
    assert nodes("k\ta\n" + "".join(f"x\t{cell}\n" for cell in cells))["a"].to_pylist() == cells


def test_a_late_fraction_widens_and_a_stray_word_can_be_found():
    assert nodes("a\n" + "1\n" * 5000 + "0.5\n")["a"].to_pylist()[-2:] == [1.0, 0.5]
    assert stray_cell(nodes("a,b\n1,x\n2,y\nabout 3,z\n")["a"]) == (2, "about 3")


def test_lists_come_from_cells():
    table = nodes('_id,v,w,tags,n:int[]\na,"[0.1, 2]",[1. 2.],"[""x""]",1;2\nb,,[ 3.  4. ],[],\n')
    assert table.to_pydict() == {
        "_id": ["a", "b"],
        "v": [[0.1, 2.0], None],
        "w": [[1.0, 2.0], [3.0, 4.0]],
        "tags": [["x"], []],
        "n": [[1, 2], None],
    }


def test_a_hash_in_a_cell_is_not_a_comment():
    table = nodes('tag,n\n#python,1\n"one\n# two",2\n')
    assert table["tag"].to_pylist() == ["#python", "one\n# two"]


def test_neo4j_id_spaces_keep_equal_ids_apart():
    assert nodes("k:ID(Film),:LABEL,x:IGNORE\n1,A;B,z\n").to_pylist() == [
        {"_id": "Film:1", "k": "1", "_labels": ["A", "B"]}
    ]
    assert edges(":START_ID(Actor),:END_ID(Film),:TYPE\n1,1,IN\n").to_pylist() == [
        {"_from": "Actor:1", "_to": "Film:1", "_label": "IN"}
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a 01 0.5\n01 c 2\n",
        "% KONECT\n a\t01  0.5\r\n# c 3\r\n#c d\r\n01 c 2",
        "a\t01\t0.5\n" + "\n" * 6000 + "01 c 2\n",
        "a,01,0.5\n01,c,2\n",
        "SOURCE;Target;weight\na;01;0,5\n01;c;2\n",
        "a 01 {'weight': 0.5}\n01 c {'weight': 2}\n",
    ],
    ids=range(6),
)
def test_edge_lists(text):
    assert edges(text).to_pydict() == {"_from": ["a", "01"], "_to": ["01", "c"], "weight": [0.5, 2]}


def test_a_line_that_could_be_an_edge_or_a_comment_is_asked_about():
    text = "a b 1\n#c d 3\nb e 2\n"
    with pytest.raises(InvalidData, match=r"Line 2 .*`comment`"):
        edges(text)
    assert edges(text, comment="#")["_from"].to_pylist() == ["a", "b"]
    assert edges(text, comment="none")["_from"].to_pylist() == ["a", "#c", "b"]


def test_unclear_ends_are_asked_for():
    with pytest.raises(InvalidData, match="`fromColumn`"):
        edges("n,a,b\n1,2,3\n")
    with pytest.raises(InvalidData, match="`header`"):
        edges("user,device\nu1,d1\n")
    assert edges("user,device\nu1,d1\n", fromColumn="user", toColumn="device").to_pylist() == [
        {"_from": "u1", "_to": "d1"}
    ]


def test_gzip_is_unpacked_within_a_limit(monkeypatch):
    packed = gzip.compress(CLEAN.encode())
    assert read_nodes(packed, "csv").to_pylist() == ROWS
    with pytest.raises(InvalidData, match="cut short"):
        read_nodes(packed[:-9], "csv")
    monkeypatch.setattr(source, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    with pytest.raises(TooLarge, match="expands"):
        read_nodes(gzip.compress(b"1\n" * (1 << 22)), "csv")


def test_what_pandas_writes_for_a_matrix_and_for_tuples():
    matrix = read_nodes(b",0,1\n0,0.5,1.5\n1,2.5,3.5\n", "csv")
    assert matrix.to_pydict() == {"column1": [0, 1], "0": [0.5, 2.5], "1": [1.5, 3.5]}
    tuples = read_nodes(b'n,at,note\n1,"(0.5, 1.5)",(a)\n2,"(2.5, 3.5)",(b)\n', "csv")
    assert tuples["at"].to_pylist() == [[0.5, 1.5], [2.5, 3.5]]
    assert tuples["note"].to_pylist() == ["(a)", "(b)"]


def test_versions_and_codes_keep_their_spelling():
    table = nodes("id,version,partCode,lot_id,paid\n1.10,1.10,12E3,1.5,1.10\n1.1,1.2,12,2.5,1.2\n")
    assert table.to_pydict() == {
        "_id": ["1.10", "1.1"],
        "version": ["1.10", "1.2"],
        "partCode": ["12E3", "12"],
        "lot_id": [1.5, 2.5],
        "paid": [1.1, 1.2],
    }


@pytest.mark.parametrize(
    ("cells", "are_versions"),
    [
        ("1.1 1.10", True),
        ("3 3.2 3.9 3.20 4.0", True),
        ("12E3 12000 7E2", True),
        ("1e3 1000 2.5E4", False),
        ("1.10 1.20 1.30", False),
        ("1.1 1.10 1.05", False),
        ("1.1 1.10 -1.2", False),
        ("2.5 2.50 3.1", False),
        ("1 10 1.0 1.5", False),
    ],
)
def test_versions_that_would_merge_stay_text_under_any_name(cells, are_versions):
    read = nodes("release,n\n" + "".join(f"{cell},1\n" for cell in cells.split()))["release"]
    assert read.to_pylist() == list(map(str if are_versions else float, cells.split()))
