"""Every row of a text table comes in as it was written, or the file is refused."""

import bz2
import io
import pickle
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import networkx as nx
import numpy as np
import pytest

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import read_edges, read_nodes


def nodes(text, **options):
    return read_nodes(text.encode(), "csv", ReadOptions(**options)).to_pydict()


def edges(text, **options):
    return read_edges(text.encode(), "csv", ReadOptions(**options)).to_pydict()


@pytest.mark.parametrize(
    ("text", "column", "values"),
    [
        (
            'id\tname\n1\t"Alpha\n2\tBeta\n3\tGamma"\n4\tDelta',
            "name",
            ['"Alpha', "Beta", 'Gamma"', "Delta"],
        ),
        ('id\tname\n1\t"Alpha" Bay\n2\t"B"\n', "name", ['"Alpha" Bay', '"B"']),
        ('id\tname\n# towns\n1\t"A\n2\tB"\n# end\n', "name", ['"A', 'B"']),
        ('id\tname\n1\t"Alpha\n2\tBeta\n', "name", ['"Alpha', "Beta"]),
        ('id\tname\n1\t"two\nlines"\n2\t"a\tb"\n', "name", ["two\nlines", "a\tb"]),
        ('id,t\n1,"1 Main St\nTroy, NY"\n2,x\n', "t", ["1 Main St\nTroy, NY", "x"]),
        ('id,t\n1,5" disk\n2,"a,b"\n3,3" nail\n', "t", ['5" disk', "a,b", '3" nail']),
        ('id,t\n1,"say \\"hi\\" now"\n2,"C:\\new"\n', "t", ['say "hi" now', "C:\\new"]),
        ('id,t\n1,"a\\", b"\n2,"c\\\\"\n', "t", ['a", b', "c\\"]),
        ('t,id\n"C:\\a\\",1\n"D:\\",2\n', "t", ["C:\\a\\", "D:\\"]),
        ("_id,v\n# 1 fan,1\nb,3", "_id", ["# 1 fan", "b"]),
        ("_id,v\n% off,1\nb,3", "_id", ["% off", "b"]),
        ("_id,v\na,1\n# 1 fan,2\n# a remark\n%,4\n#,5\n", "v", [1, 2, 4, 5]),
        ("_id\tv\n#\t1\nb\t3", "_id", ["#", "b"]),
        ("# 1 fan,1\nb,3\nc,4\n", "column2", [1, 3, 4]),
        ('_id,t\n# a,"x\n# y"\nb,z\n', "t", ["x\n# y", "z"]),
        ("# of rooms,x\n1,2.5\n", "# of rooms", [1]),
        ("a,b\n-,-\nx,y\n", "a", ["-", "x"]),
        ("name,debt,x\nShell,0,1\nBP,1,5\nTotal,1,9", "x", [1, 5, 9]),
        ("name,debt\nShell,100000\nBP,100000\nTotal,200001", "name", ["Shell", "BP", "Total"]),
        ("_id,country\nwindhoek,NA", "country", ["NA"]),
        ("_id,sign\na,-\nb,?\nc,\n", "sign", ["-", "?", None]),
        ('_id,at\na,"(1,2)"\nb,"(10,25)"\n', "at", [[1, 2], [10, 25]]),
        ('x,at\n0.5,"(100,200)"\n1.5,"(300,400)"\n', "at", [[100, 200], [300, 400]]),
        ("_id;n\na;(1,2)\nb;3,5\n", "n", [-1.2, 3.5]),
        ('_id,v\n a,1\n" b",2\nb,3\n', "_id", [" a", " b", "b"]),
        ("t,v\n a,1\nb , 2\nb,3\n", "t", [" a", "b ", "b"]),
        ("t,v\n a,1\nb , 2\nb,3\n", "v", [1, 2, 3]),
        ('_id , v\n a , 1\n" b" , 2\n', "_id", ["a", " b"]),
        ("t,v\n'=1+1,1\n'-a',2\n", "t", ["'=1+1", "'-a'"]),
        ("c,d\na,1.5,3\nb,2.5,4", "_id", ["a", "b"]),
        ('"c" "d"\n"Mazda RX4" 1 3\n"b" 2 4', "_id", ["Mazda RX4", "b"]),
        ("c\td\na\t1\t3\nb\t2\t4", "d", [3, 4]),
        ("a,n:string\nx,9007199254740993\ny,1.5\n", "n", ["9007199254740993", "1.5"]),
        ("a,n\nx,9007199254740993\ny,1\nz,\n", "n", [9007199254740993, 1, None]),
        ("a,n\nx,007\ny,1.5\n", "n", ["007", "1.5"]),
        ("a,n\nx,1e999\ny,1.5\n", "n", ["1e999", "1.5"]),
        ("a,n\nx,+4930123456\ny,+4930123457\n", "n", ["+4930123456", "+4930123457"]),
        ("a;ip\nx;192.168.100.200\n", "ip", ["192.168.100.200"]),
        ("t\nNew York\nSan Jose\n", "t", ["New York", "San Jose"]),
        ("% share,age\n1,2\n3,4\n", "% share", [1, 3]),
        ("t,n\nal,555 123 456\n", "n", ["555 123 456"]),
        ("t,n\na,1\nt,n\nb,2\n\x1a", "n", [1, 2]),
        ("| t | n |\n|---|--:|\n| a | 1 |\n| b | 2 |\n", "n", [1, 2]),
        (" t | n\n---+---\n a | 1\n b | 2\n", "n", [1, 2]),
        ("t,a,b\nx,1,2\ny,3,4\nAll,4,6\n", "t", ["x", "y"]),
        ("Gen,born\nAl,2024-01-13\nBo,2024-01-14\n", "Gen", ["Al", "Bo"]),
        ("k\tv\na\t[1,2,3]\nb\t[3,4,5]\n", "v", [[1, 2, 3], [3, 4, 5]]),
        ("x,5;y\n1,5;2,5\n3,5;4,5\n", "y", [2.5, 4.5]),
        ("1,5 2,5\n3,5 4,5\n", "column2", [2.5, 4.5]),
        ("0.5 1.5 Noise\n2.5 3.5 Cluster 1\n", "column3", ["Noise", "Cluster 1"]),
        ("id,osm:id,rdfs:label\n1,5,a\n2,5,b\n", "osm:id", [5, 5]),
    ],
)
def test_cells_come_in_as_written(text, column, values):
    assert nodes(text)[column] == values


def test_a_stray_quote_far_down_swallows_no_rows():
    names = [f"town {row}" for row in range(50_000)]
    names[40_000], names[40_477] = '"Ad Dayr', 'Al Qaryah"'
    text = "".join(f"{row}\t{name}\t0.5\n" for row, name in enumerate(names))
    assert nodes(text)["column2"] == names
    with pytest.raises(InvalidData, match=r"line 40001.*`quote`"):
        nodes(text.replace("\t", ","))


@pytest.mark.parametrize(
    ("text", "cause", "options", "values"),
    [
        ('t,n\n"a,1\nb",2\n', "line 2.*`quote`", {"quote": "none"}, ['"a', 'b"']),
        ('t,n\n"a,1\nb",2\n', "line 2.*`quote`", {"quote": '"'}, ["a,1\nb"]),
        ('t,n\n"A" Bay,1\n', "line 2.*`quote`", {"quote": "none"}, ['"A" Bay']),
        ("t,n\n'a,b',1\nc,2\nd,3\n", "Line 2.*`quote`", {"quote": "'"}, ["a,b", "c", "d"]),
        ("t,n\na\\,b,1\nc,2\nd,3\n", "Line 2.*`escape`", {"escape": "\\"}, ["a,b", "c", "d"]),
        ('t,n\n"a^"b",1\n', "line 2.*`escape`", {"escape": "^"}, ['a"b']),
        ("1\n2 3\nt,n\na,1\nb,2\n", "`skipLines` option as 2", {"skipLines": 2}, ["a", "b"]),
        (
            "Sales 2024\n\nt b\n32 30\n22 1\n",
            "`skipLines` option as 2",
            {"skipLines": 2},
            [32, 22],
        ),
        ("t,n\n# a,x\nb,2\n", "Line 2.*`comment`", {"comment": "none"}, ["# a", "b"]),
        ("t,n\n# a,x\nb,2\n", "Line 2.*`comment`", {"comment": "#"}, ["b"]),
        ("# t,n\na,x\nb,y\n", "`header`", {"header": False}, ["a", "b"]),
        ("t\nDoe, Jo\nRoe, Al\n", "`delimiter`", {"delimiter": ";"}, ["Doe, Jo", "Roe, Al"]),
        ("t u\nNew York\nSan Jose\n", "`delimiter`", {"delimiter": " "}, ["New", "San"]),
        ("t,n\na,1\nb,2\nSource: ONS\n", "Line 4.*`comment`", {"comment": "Source:"}, ["a", "b"]),
        ("t;n\n52.520;2,5\n48.137;3,5\n", "`decimal`", {"decimal": "."}, [52.52, 48.137]),
        ("t\tn\n1.234\t1\n2.500\t3,4\n", "`decimal`", {"decimal": ","}, [1234, 2500]),
        ("t,n\nDoe, Jo,1.5\n", "does not fit", {"header": True}, [" Jo"]),
        ("t,n\nShell,0\nBP,1\nTotal,1\n", "`totals`", {"totals": False}, ["Shell", "BP", "Total"]),
        (
            "al,rome,n/a\nbo,oslo,7\n",
            "`header`",
            {"header": False, "columns": "t,u,v"},
            ["al", "bo"],
        ),
        ("t,n\na,1,5\nb,2,5\n", "`header`", {"header": True}, [1, 2]),
        (
            "t,a,b,c\nx,1,1,1\ny,2,2,2\nTotal,3,3,1.5\n",
            "`totals`",
            {"totals": True},
            ["x", "y"],
        ),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(text, cause, options, values):
    with pytest.raises(InvalidData, match=cause):
        nodes(text)
    assert nodes(text, **options)["t"] == values


def test_a_stray_space_is_no_part_of_an_id():
    text = "from,to\na,b\nb ,c\n"
    assert edges(text)["_from"] == ["a", "b"]
    assert edges(text, trim=False)["_from"] == ["a", "b "]
    assert nodes("id,x\na,1\nb ,2\n")["_id"] == ["a", "b"]
    with pytest.raises(InvalidData, match=r"row 2.*`trim`"):
        nodes("id,x\nb,1\nb ,2\n")


def test_ids_that_a_data_frame_made_floats_are_whole():
    assert edges("source,target\n1,2.0\n2,3.0\n") == {"_from": ["1", "2"], "_to": ["2", "3"]}
    assert edges("source,target\n1.5,2.0\n2.0,3.0\n")["_to"] == ["2.0", "3.0"]
    assert nodes("id,x\n1,1\n1.0,2\n")["_id"] == ["1", "1.0"]
    assert nodes("_id,x\n1.0,1\n2.0,2\n")["_id"] == ["1.0", "2.0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,city,x\nal,rome,1,\nbob,Washington, DC,2\ncy,oslo,3,\n", "Row 2 has a cell more"),
        ("name,x\n" + "a,1,\n" * 99 + "b,2,check\n", "Row 100 has a cell more"),
        ("id,price\n1,2,50\n2,3,75\n3,10,00\n", "does not fit"),
        ("A001,2024-01-01\nA002,2024-01-02\n", "`header`"),
        ("al@x.com,rome\nbob@x.com,paris\n", "`header`"),
        ("Alice,Rome\nBob,Paris\n", "`header`"),
        ("alice,,rome\nbob,x,paris\ncy,y,rome\n", "`header`"),
        ("name,x,note\nShell,1,uk\nBP,2,uk\nTotal,3,france\n", "`totals`"),
        ("n,x,y\na,4,6\nb,5,7\n,9,13\n", "`totals`"),
        ("n,x,y\na,1.1,2.2\nb,3.3,4.4\nc,5.5,7.7\nTotal,10.0,14.2\n", "`totals`"),
        ("n,x\na,1\nb,2\nab,3\nc,4\nd,5\ncd,9\nTotal,12\n", "`totals`"),
        ("a,n\nx,1.5\ny,NA\nz,9007199254740993\n", "Row 3: 'n' .* exactly"),
        ("a;n\nx;9007199254740993\ny;1,5\n", "Row 1: 'n' .* exactly"),
        ("a,n\nx,9007199254740993.0\ny,1.5\n", "Row 1: 'n' .* exactly"),
    ],
)
def test_a_table_that_may_be_misread_is_refused(text, cause):
    with pytest.raises(InvalidData, match=cause):
        nodes(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n".join(nx.generate_edgelist(nx.davis_southern_women_graph())), "names hold spaces"),
        ("\n".join(nx.generate_multiline_adjlist(nx.florentine_families_graph())), "adjacency"),
        ("a -> b\nb -> c\n", "`toColumn`"),
        ("a knows b\nb likes c\n", "`toColumn`"),
        ("%%MatrixMarket matrix coordinate real general\n3 5 1\n2 2 0.5\n", "not square"),
    ],
    ids=range(5),
)
def test_what_is_no_plain_edge_list_is_refused(text, cause):
    with pytest.raises(InvalidData, match=cause):
        edges(text)


def test_the_size_of_a_matrix_is_never_an_edge():
    banner = "%%MatrixMarket matrix coordinate real general\n%\n"
    assert edges(banner + "4 4 2\n1 2 1\n2 3 1\n")["_from"] == ["1", "2"]
    assert edges(banner + "3 5 1\n2 4 0.5\n", fromLabel="A", toLabel="B")["_to"] == ["4"]


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", " %I:%M:%S %p", " %H:%M:%S GMT"])
def test_dates_with_one_reading_are_timestamps(spelling, clock):
    moments = [datetime(2024, 2, day, day % 24 * bool(clock), tzinfo=UTC) for day in range(1, 30)]
    rows = "".join(f"1;{moment.strftime(spelling + clock)}\n" for moment in moments * 3)
    assert nodes(f"n;at\n2;\n{rows}")["at"] == [None, *moments * 3]


@pytest.mark.parametrize(
    "cells",
    [["01/02/2024"], ["13/01/2024", "01/13/2024"], ["30.02.2024"], ["13.2.10"], ["2024.1.5"]],
)
def test_dates_with_two_readings_or_none_stay_text(cells):
    assert nodes("n,at\n" + "".join(f"1,{cell}\n" for cell in cells))["at"] == cells


@pytest.mark.parametrize("cell", ["01/02/2024", "1/2/24"])
def test_an_option_says_whether_the_day_is_first(cell):
    read = [nodes(f"n,at\n1,{cell}\n", dayFirst=first)["at"] for first in (True, False)]
    assert read == [[datetime(2024, 2, 1, tzinfo=UTC)], [datetime(2024, 1, 2, tzinfo=UTC)]]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-10-01 00:00:24",
        "2026-10-01T00:00:24.000",
        "2026-10-01 00:00:24.000000246",
        "2026-10-01 02:00:24+02",
        "2026-10-01 00:00:24 UTC",
    ],
)
@pytest.mark.parametrize("size", [1, 500])
def test_dates_with_times_are_timestamps(cell, size):
    moment = datetime(2026, 10, 1, 0, 0, 24, tzinfo=UTC)
    assert nodes("n,at\n" + f"1,{cell}\n" * size)["at"] == [moment] * size


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("node", [int, lambda n: (n, n + 1), lambda n: ((n, "a"), 2)])
def test_edge_lists_as_networkx_writes_them(delimiter, node):
    graph = nx.path_graph(map(node, range(3)))
    first, second = (data for *_, data in graph.edges(data=True))
    first.update(weight=np.float64(1.5), kind='a,  "b" {c}', lanes=np.int64(-2))
    second.update(weight=2, kind="it's")
    assert edges("\n".join(nx.generate_edgelist(graph, delimiter))) == {
        "_from": [str(node(0)), str(node(1))],
        "_to": [str(node(1)), str(node(2))],
        "weight": [1.5, 2],
        "kind": ['a,  "b" {c}', "it's"],
        "lanes": [-2, None],
    }


def test_tuple_nodes_with_no_dictionary():
    text = "\n".join(nx.generate_edgelist(nx.grid_2d_graph(1, 2), data=False))
    assert edges(text) == {"_from": ["(0, 0)"], "_to": ["(0, 1)"]}


def test_a_dictionary_is_never_run():
    with pytest.raises(InvalidData, match="plain"):
        edges("a b {'w': print(1)}\n")


@pytest.mark.parametrize(
    "text",
    [
        "4 3\n1\t2\n2\t3\n3\t4",
        "5 3\n1\t2\n\n2\t3\n3\t4\n# end\n",
        "# roads\n4 3\r\n1 2 0.5\r\n2 3 0.5\r\n3 4 0.5\r\n\r\n",
        "%%MatrixMarket matrix coordinate pattern general\n4 4 3\n1 2\n2 3\n3 4\n",
    ],
)
def test_counts_above_the_edges_are_no_edge(text):
    assert edges(text)["_from"] == ["1", "2", "3"]


def test_counts_that_look_like_an_edge():
    text = "4 3\n1 2\n2 3\n3 4\n"
    with pytest.raises(InvalidData, match="`skipLines`"):
        edges(text)
    assert [len(edges(text, skipLines=lines)["_to"]) for lines in (0, 1)] == [4, 3]
    assert len(edges("51 50\n" + "".join(f"{n} {n + 1}\n" for n in range(50)))["_to"]) == 50


def test_a_table_below_a_mebibyte_of_comments_is_not_taken_for_empty():
    with pytest.raises(InvalidData, match="no row"):
        nodes("# remark\n" * 200_000 + "x\n1\n")


def test_neo4j_header_syntax():
    text = "personId:id{label:Person},:LABEL,at:datetime{timezone:Europe/Oslo},:label\n"
    assert nodes(text + "7,A;B,2026-01-01T01:00:00,C\n8,,,\n") == {
        "_id": ["7", "8"],
        "personId": ["7", "8"],
        "at": [datetime(2026, 1, 1, tzinfo=UTC), None],
        "_labels": [["Person", "A", "B", "C"], ["Person"]],
    }
    assert edges(":start_id(P),:end_id(P),:type\n7,8,KNOWS\n")["_to"] == ["P:8"]


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in {"__MACOSX/._a": "x", "folder/": "", **files}.items():
            archive.writestr(name, text)
    return packed.getvalue()


def test_a_zip_of_one_table_is_read():
    assert read_nodes(zipped(a="x,y\n1,2\n"), "csv").to_pydict() == {"x": [1], "y": [2]}


@pytest.mark.parametrize(
    ("data", "what"),
    [
        (zipped(a="x\n1\n", b="x\n2\n"), "2 files, not one: 'a', 'b'"),
        (zipped(a="x\n1\n")[:-30], "cut short"),
        (b"\x89PNG\r\n\x1a\n\0\0", "PNG picture"),
        (b"%PDF-1.7\n1 0 obj\n", "PDF"),
        (b"<!DOCTYPE html>\n<html>Sign in, please</html>\n", "web page"),
        (b"SQLite format 3\0", "database"),
        (pickle.dumps([1]), "pickle"),
        (bz2.compress(b"x\n1\n"), "Unpack"),
    ],
    ids=range(8),
)
def test_other_files_are_named_for_what_they_are(data, what):
    with pytest.raises(InvalidData, match=what):
        read_nodes(data, "csv")


def test_a_plain_file_does_not_wait_for_the_dialect_library():
    program = (
        "import sys; from densigraph.graph_store.files.tables import read_nodes;"
        "read_nodes(b'name,x\\nNew York,1\\n\"a; b\",2\\n', 'csv');"
        "sys.exit('clevercsv' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "n0\tDoe, Jo\nn1\tx\n",
        "bern0;Oslo;2024-01-10\nOslo1;rome;2024-01-11\n",
        ",n0\nNA,n1\n3,n2\n",
    ],
)
def test_a_first_row_that_is_like_data_is_not_taken_for_the_header_or_the_reverse(text):
    with pytest.raises(InvalidData, match="`header`"):
        nodes(text)


def test_a_header_between_tabs_is_not_taken_for_an_edge():
    with pytest.raises(InvalidData, match="`header`"):
        edges("user\tdevice\nu1\td1\nu2\td2\n")
    assert edges("Sales report\nuser\tn\na\t1\nb\t2\nc\t3\n")["_from"] == ["a", "b", "c"]


@pytest.mark.parametrize("delimiter", [" ", "   ", ", ", " ; ", "\t "])
def test_a_quote_in_a_comment_opens_no_cell(delimiter):
    rows = [['"t"', "n"], ['"a  b"', "1"], ["c", "2"]]
    text = '# a 5" disk "odd\n' + "\n".join(map(delimiter.join, rows))
    assert nodes(text) == {"t": ["a  b", "c"], "n": [1, 2]}
