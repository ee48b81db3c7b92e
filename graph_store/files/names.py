"""Column names that mean something: ours, Gephi's, neo4j-admin's and the usual ones."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from densigraph.graph_store.errors import InvalidData

ID_COLUMNS = ("_id", "_from", "_to")
RESERVED = (*ID_COLUMNS, "_labels", "_label")
END_NAMES = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("source_id", "target_id"),
    ("from_id", "to_id"),
    ("fromnodeid", "tonodeid"),
    ("node1", "node2"),
    ("node_1", "node_2"),
    ("id_1", "id_2"),
)

_ROLES = {"id": "_id", "start_id": "_from", "end_id": "_to", "label": "_labels", "type": "_label"}
_ROLE = re.compile(r"(.*):(ID|START_ID|END_ID|LABEL|TYPE|IGNORE)(?:\((.*)\))?(?:\{.*\})?")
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


def parse_heading(heading: str) -> Heading:
    if len(heading) > 300:  # a cell of data, on which the patterns would be slow
        return Heading(heading)
    if match := _ROLE.fullmatch(heading.upper() if heading.lower()[1:] in _ROLES else heading):
        return Heading(match[1], _ROLES.get(match[2].lower(), "ignore"), id_space=match[3])
    if match := _TYPED.fullmatch(heading):
        return Heading(match[1], kind=match[2].lower(), is_list=bool(match[3]))
    if heading.lower() in RESERVED:
        return Heading("", heading.lower())
    return Heading(heading)


def is_known(heading: str) -> bool:
    """Whether a cell with this text is surely a heading."""
    return parse_heading(heading) != Heading(heading) or heading.lower() == "id"


def find(wanted: str, names: Sequence[str]) -> str | None:
    """The name that is `wanted`, or else the only one that differs from it just in case."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def find_ends(names: Sequence[str]) -> tuple[str, str] | None:
    """The two columns that are named like the ends of an edge."""
    for pair in END_NAMES:
        start, end = (find(name, names) for name in pair)
        if start and end:
            return start, end
    return None


def require(option: str, wanted: str, names: Sequence[str]) -> str:
    if name := find(wanted, names):
        return name
    raise InvalidData(f"`{option}`: there is no column {wanted!r}. There are {listed(names)}.")


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:12]) or "none"
    return shown + (f" and {len(names) - 12} more" if len(names) > 12 else "")
