"""What GraphML and GEXF share: XML read safely and piece by piece, and typed attributes."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files import cells, formatting, names
from densigraph.graph_store.files.rows import rows_to_table
from densigraph.graph_store.files.source import MAX_NESTING, check_expansion, utf8

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'

_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {
    space: f"&#{ord(space)};" for space in "\t\n\r"
}
_FORBIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_SPELLED = ".spelled"
"""Ends the id of a string attribute that spells a type the format lacks: a list or a timestamp."""


def elements(
    data: bytes, encoding: str | None, root: str, tags: Collection[str]
) -> Iterator[Element]:
    """Each element with one of `tags`, once it is whole. Namespaces are left off."""
    builder = TreeBuilder()
    path: list[Element] = []
    whole: list[Element] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if not path and tag != root:
            raise InvalidData(f"Expected a <{root}> document, but this one is <{tag[:40]}>.")
        if len(path) == MAX_NESTING:
            raise TooLarge(f"The XML is nested more than {MAX_NESTING} deep.")
        path.append(builder.start(tag, attributes))

    def end(_: str) -> None:
        element = builder.end(path.pop().tag)
        if element.tag in tags and path:
            del path[-1][-1]
            whole.append(element)

    parser = expat.ParserCreate("utf-8" if encoding else None)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = _refuse_definitions
    parser.SkippedEntityHandler = _refuse_definitions
    data = utf8(data, encoding) if encoding else data
    step = 1 << 12  # elements that outlive a collection make the collector scan the whole heap
    at = 0
    while at <= len(data):
        size = max(step, at - parser.CurrentByteIndex)  # expat rescans an unfinished tag
        try:
            parser.Parse(data[at : at + size], at + size > len(data))
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise InvalidData(
                f"This is not well-formed XML: {error}. If it is not in the encoding that it "
                "declares, give the `encoding` option."
            ) from None
        at += size
        yield from whole
        whole.clear()


def _refuse_definitions(*_: object) -> NoReturn:
    raise InvalidData("The XML defines entities or defaults in a DOCTYPE, which are not expanded.")


class Attribute(NamedTuple):
    """A declared property."""

    name: str
    kind: str | None
    """None where the file gives no type, so that the values decide."""
    default: str | None = None


def declare(id_: str, name: str, kind: str | None, default: str | None) -> Attribute:
    spelled = id_.endswith(_SPELLED) or not kind
    return Attribute(name, None if spelled else str(kind).lower(), default)


def required(element: Element, attribute: str) -> str:
    if (value := element.get(attribute)) is None:
        raise InvalidData(f"A <{element.tag}> has no `{attribute}`: {str(element.attrib)[:120]}.")
    return value


def typed_table(rows: list[dict[str, str]], attributes: Collection[Attribute]) -> pa.Table:
    """Rows of text as a table of the declared types. What is not declared is worked out."""
    defaults = {name: default for name, _, default in attributes if default is not None}
    check_expansion(20 * len(rows), len(rows) * sum(32 + len(text) for text in defaults.values()))
    table = rows_to_table([defaults | row for row in rows] if defaults else rows)
    kinds: dict[str, str | None] = {}
    for name, kind, _ in attributes:  # networkx declares a name twice for integers and floats
        kinds[name] = kind if kinds.get(name, kind) == kind else None
    return pa.table({name: _typed(name, table[name], kinds) for name in table.column_names})


def _typed(name: str, column: cells.Column, kinds: Mapping[str, str | None]) -> cells.Column:
    if name == "_labels":
        return cells.label_lists(pc.list_element(column, 0))
    if name in names.RESERVED:
        return column
    kind = kinds.get(name)
    if kind is None or kind.startswith("list"):
        return cells.typed(column)
    return cells.declared(name, column, kind, False)


def declarations(table: pa.Table, prefix: str) -> Iterator[tuple[str, str, str]]:
    """For each column but the ids: its name, and the id and type to declare it with."""
    for at, field in enumerate(table.schema):
        if field.name not in names.ID_COLUMNS:
            kind = cells.KINDS.get(field.type)
            yield field.name, f"{prefix}{at}{'' if kind else _SPELLED}", kind or "string"


def opening(batch: pa.RecordBatch) -> list[pa.Array | str]:
    """The start tag of each node or edge, still open for more attributes."""
    if "_id" in batch.schema.names:
        return ['<node id="', escaped(batch["_id"]), '"']
    return ['<edge source="', escaped(batch["_from"]), '" target="', escaped(batch["_to"]), '"']


def optional(before: str, column: pa.Array, after: str) -> pa.Array:
    """Each value in its markup; nothing for a null."""
    return pc.fill_null(formatting.joined(before, escaped(column), after), "")


def escaped(column: pa.Array) -> pa.Array:
    """Values as text that is safe in an element or an attribute."""
    text = formatting.as_text(column)
    if pa.types.is_floating(column.type):
        return formatting.replaced(text, {"inf": "Infinity", "nan": "NaN"})
    if pa.types.is_primitive(column.type):
        return text
    unfit = text.filter(pc.match_substring_regex(text, _FORBIDDEN))
    if len(unfit):
        raise InvalidData(
            f"XML cannot hold the control character in {unfit[0].as_py()[:80]!r}. "
            "Use another format."
        )
    return formatting.replaced(text, _ESCAPES)


def escaped_name(name: str) -> str:
    return str(escaped(pa.array([name]))[0])
