"""What stands above and below a table never becomes its rows, and its rows are never lost."""

import io

import openpyxl
import pytest

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import notes_of, read_nodes

BODY = "a,1.5,2.25\nb,3.5,4.5\nc,5.5,9.5\n"
TABLE = "t,x,y\n" + BODY
COLUMNS = [["a", "b", "c"], [1.5, 3.5, 5.5], [2.25, 4.5, 9.5]]
HEADER, TOTALS = {"header": True}, {"totals": True}


def read(text, **options):
    return read_nodes(text.encode(), "csv", ReadOptions(**options))


def columns(text, **options):
    return list(read(text, **options).to_pydict().values())


@pytest.mark.parametrize(
    ("text", "cause", "options"),
    [
        (("Land,2022,2023\n" + BODY).replace("\n", ",\n"), "Line 1.*`header`", HEADER),
        ("Land,2015,2020\n" + BODY, "`header`", HEADER),
        ("sample,400,410\n" + BODY, "`header`", HEADER),
        (TABLE + "Total,10.5,16.25\n,,\nSource: ONS,,\n", "Row 4.*`totals`", TOTALS),
        *(
            (f"{TABLE}{label},10.5,16.25\n", "Row 4.*`totals`", TOTALS)
            for label in ("Total général", "Insgesamt", "Итого", "合計", "Total (3 shops)")
        ),
        ("Device,Logger,A\nSerial,1,2\n\n" + TABLE, "`skipLines` option as 3", {"skipLines": 3}),
        ("Sample,Quartz,A\nBy,JD,B\n" + TABLE, "`skipLines` option as 2", {"skipLines": 2}),
        ("Sales, by region, 2024\n\n" + TABLE, "`skipLines` option as 2", {"skipLines": 2}),
        (
            "t,x,y\nname,°C,kPa\n" + BODY,
            "`skipLines` option as 2 and `columns` as 't,x,y'",
            {"skipLines": 2, "columns": "t,x,y"},
        ),
    ],
)
def test_the_option_that_a_refusal_names_gives_the_clean_table(text, cause, options):
    with pytest.raises(InvalidData, match=cause):
        read(text)
    assert columns(text, **options) == COLUMNS


@pytest.mark.parametrize(
    ("text", "header", "first"),
    [
        ("0\n1.5\n2.5\n", True, [1.5, 2.5]),
        ("k,0\na,1.5\nb,2.5\n", True, ["a", "b"]),
        ("400,410,420\n0.1,0.2,0.3\n0.4,0.5,0.6\n", True, [0.1, 0.4]),
        ("S1,<0.5,<0.1\nS2,2.5,2.2\nS3,3.5,2.3\n", False, ["S1", "S2", "S3"]),
        ("S1,<0.5,n.d.\nS2,2.5,2.2\nS3,3.5,2.3\n", False, ["S1", "S2", "S3"]),
    ],
)
def test_a_first_row_that_may_be_names_or_measures_is_asked_about(text, header, first):
    with pytest.raises(InvalidData, match=r"Line 1.*`header`"):
        read(text)
    assert columns(text, header=header)[0] == first


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("0,0\n0.1,0.5\n0.2,1.5\n0.3,2.5\n", 4),
        ("a,1\nb,2.5\nc,3.5\n", 3),
        ("region,<18,>65\nNorth,1,2\nSouth,3,4\n", 2),
        ("t,x,y\na,10,20\nb,20,40\nc,30,60\n", 3),
        ("t,x,y\na,1,2\nb,absent,ill\nc,3,4\nd,5,7\n", 4),
        ("t,x\n\na,1\n\nb,unknown\n\nc,3\n\nd,5\n", 4),
        (TABLE + "d,,\n", 4),
    ],
)
def test_data_that_is_merely_like_a_header_or_totals_is_kept(text, size):
    assert len(read(text)) == size


def test_totals_under_any_word_are_found_below_many_rows():
    text = "t;x;y\n" + "a;1,5;2\n" * 2000 + "Итого;3.000,00;4000\n"
    with pytest.raises(InvalidData, match="`totals`"):
        read(text)
    assert len(read(text, totals=False)) == 2001


def test_a_row_above_a_footnote_is_not_dropped_unless_it_has_sums():
    with pytest.raises(InvalidData, match="`comment`"):
        read(TABLE + "Source: ONS,,\n", totals=True)


@pytest.mark.parametrize("options", [{}, HEADER])
def test_one_column_of_decimal_commas(options):
    text = "price\n10,13\n9,5\n1,25\n"
    with pytest.raises(InvalidData, match="`decimal`"):
        read(text, **options)
    assert read(text, decimal=",", **options).to_pydict() == {"price": [10.13, 9.5, 1.25]}


def test_the_decimal_mark_says_where_a_comma_is_part_of_a_number():
    assert columns("1,5\n2,25\n", decimal=",") == [[1.5, 2.25]]
    assert columns("n\n1,234\n987\n12,500\n", decimal=".") == [[1234, 987, 12500]]
    assert columns("x,y\n1,5\n2,25\n", decimal=",") == [[1, 2], [5, 25]]
    with pytest.raises(InvalidData, match=r"Line 4.*`decimal`"):
        read("price\n10\n11\n9,5\n12\n")


@pytest.mark.parametrize("footer", ["(3 rows)\n\n", "\n(3 rows affected)\n"])
def test_the_rule_and_the_count_of_a_database_shell_are_no_rows(footer):
    text = "name,x,y\n----,-,-\n" + BODY + footer
    assert columns(text) == COLUMNS
    assert columns(text.replace("name,x,y\n----,-,-", "idx,xx,yy\n---,--,--")) == COLUMNS
    assert "(3 rows" in notes_of(read(text))[0]


def test_a_message_quotes_a_line_with_its_spaces():
    with pytest.raises(InvalidData, match="'b,  2, 3'"):
        read("t, x\na, 1\nb,  2, 3\nc, 4\n")
    with pytest.raises(InvalidData, match="'Ann, Rome'"):
        read("Ann, Rome\nBob, Oslo\n")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("10.2020 11.2020", None),
        ("01.2024 02.2024", None),
        ("2024.09 2024.10", None),
        ("3.9 3.10 3.11", None),
        ("(212) (415)", None),
        ("10.2020 10.1987", [10.202, 10.1987]),
        ("3.90 3.10 3.11", [3.9, 3.1, 3.11]),
        ("(212) 415", [-212, 415]),
        ("(2.50) (4.25)", [-2.5, -4.25]),
    ],
)
def test_codes_that_can_be_told_from_numbers_keep_their_spelling(cells, values):
    text = "t,x\n" + "".join(f"a,{cell}\n" for cell in cells.split())
    assert columns(text)[1] == (values or cells.split())


def test_cells_typed_as_text_keep_their_zeros():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("account", "tags", "x"), ("1.10", "1,2", 1), ("2.50", "3,4", 2)]:
        book.active.append(row)
    book.save(file)
    table = read_nodes(file.getvalue(), "xlsx")
    assert table.to_pydict() == {"account": ["1.10", "2.50"], "tags": ["1,2", "3,4"], "x": [1, 2]}
