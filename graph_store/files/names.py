"""Column names that mean something: ours, Gephi's, neo4j-admin's and the usual ones."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from densigraph.graph_store.errors import InvalidData

ID_COLUMNS = ("_id", "_from", "_to")
RESERVED = (*ID_COLUMNS, "_labels", "_label")
EDGE_TWIN = " of edges"
"""Ends the name of a column of edges' values where one of nodes' values has the same name."""

_END_NAMES = (
    *(
        (start + rest, end + rest)
        for rest in ("", "id", "node", "nodeid", "vertex")
        for start in ("source", "from", "src")
        for end in ("target", "to", "dst", "destination", "dest", "tgt")
    ),
    *((f"{node}1", f"{node}2") for node in ("node", "id", "vertex", "nodeid")),
    ("nodea", "nodeb"),
    ("startnode", "endnode"),
    ("startid", "endid"),
)
"""In lower case, and without what may separate their words."""

_USUAL_HEADING = re.compile(
    r"[a-z]|(\w*[ _])?(id|key|code|\w*name|label|title|text|type|kind|class|category|group|tag|"
    r"note|description|value|status|city|town|country|region|address|e?mail|url|date|time|user|node|"
    r"account|customer|device|product|item|word)s?",
    re.IGNORECASE,
)
_ROLES = {"id": "_id", "start_id": "_from", "end_id": "_to", "label": "_labels", "type": "_label"}
_ROLE = re.compile(
    r"(?P<name>.*?):(?P<role>ID|START_ID|END_ID|LABEL|TYPE|IGNORE)(?:\((?P<space>.*)\))?(\{.*\})?",
    re.IGNORECASE,
)
_TYPED = re.compile(
    r"(.+):(int|long|short|byte|float|double|boolean|string|char|datetime|localdatetime|date"
    r"|time|localtime|duration|point)(\[\])?(?:\{.*\})?",
    re.IGNORECASE | re.DOTALL,
)


class Heading(NamedTuple):
    """What the heading of a column of text says, as in `year:int` or `personId:ID(Person)`."""

    name: str
    role: str | None = None
    """The reserved column that it stands for, or "ignore"."""
    kind: str | None = None
    is_list: bool = False
    id_space: str | None = None
    label: str | None = None
    """Of a column of ids: a label for all of its nodes."""
    timezone: str | None = None


def parse_heading(heading: str) -> Heading:
    if len(heading) > 300:  # a cell of data, on which the patterns would be slow
        return Heading(heading)
    if match := _ROLE.fullmatch(heading):
        name, role = match["name"], match["role"]
        # In lower case these two also end ordinary names, such as rdfs:label and building:type.
        if not (name and role in ("label", "type")):
            role = _ROLES.get(role.lower(), "ignore")
            return Heading(name, role, id_space=match["space"], label=_setting("label", heading))
    if match := _TYPED.fullmatch(heading):
        zone = _setting("timezone", heading)
        return Heading(match[1], kind=match[2].lower(), is_list=bool(match[3]), timezone=zone)
    if heading.lower() in RESERVED:
        return Heading("", heading.lower())
    return Heading(heading)


def _setting(key: str, heading: str) -> str | None:
    """The value of a key in a heading's braces, as in `:ID{label:Person}`."""
    match = re.search(rf"[{{,] *{key} *: *['\"]?([^,}}'\"]+)", heading, re.IGNORECASE)
    return match[1].strip() if match else None


def split(names: str) -> list[str]:
    """The names in an option such as `id,from,to`. One that holds a comma is in quotes."""
    [row] = csv.reader([" ".join(names.splitlines())], skipinitialspace=True)
    return [name.strip() for name in row]


def are_known(cells: Sequence[str]) -> bool:
    """Whether a row with these cells is surely a header."""
    is_known = (parse_heading(cell) != Heading(cell) or cell.lower() == "id" for cell in cells)
    return any(is_known) or bool(find_ends(cells))


def are_unlike_cells(top: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether a row of words, above columns of text, shows itself to be their header.

    None of its words may recur below. One must be usual in headings. Or else one must be spelled
    unlike all the cells of its column, as `town` is above `Rome`, and none like a code or a date.
    """
    pairs = [(name, set(column) - {""}) for name, column in zip(top, columns, strict=False) if name]
    if any(name in cells for name, cells in pairs):
        return False
    if any(_USUAL_HEADING.fullmatch(name) for name, _ in pairs):
        return True
    alike = [name for name, cells in pairs if not cells or _style(name) in map(_style, cells)]
    is_like_data = re.search(r"[\d@]", "".join(alike)) or any(
        name[0].isdigit() for name, _ in pairs
    )
    return not is_like_data and ("" in top[:1] or len(alike) < len(pairs))


def _style(cell: str) -> tuple[bool, ...]:
    return cell[0].isupper(), bool(re.search(r"\d", cell)), "@" in cell, len(cell) > 40


def find(wanted: str, names: Sequence[str]) -> str | None:
    """The name that is `wanted`, or else the only one that differs from it just in case."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def find_ends(names: Sequence[str]) -> tuple[str, str] | None:
    """The two columns that are named like the ends of an edge."""
    plain = {re.sub(r"[ _.#-]", "", name.lower()): name for name in names if name[:1] != "_"}
    pairs = (pair for pair in _END_NAMES if pair[0] in plain and pair[1] in plain)
    return next(((plain[start], plain[end]) for start, end in pairs), None)


def require(option: str, wanted: str, names: Sequence[str]) -> str:
    if name := find(wanted, names):
        return name
    raise InvalidData(f"`{option}`: there is no column {wanted!r}. There are {listed(names)}.")


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:12]) or "none"
    return shown + (f" and {len(names) - 12} more" if len(names) > 12 else "")
