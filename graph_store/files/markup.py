"""What GraphML and GEXF share: typed attributes, and values as XML."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import cells, declared, formatting, names, pivot
from densigraph.graph_store.files.adding import with_notes
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import skipped_columns
from densigraph.graph_store.files.source import check_expansion, check_width
from densigraph.graph_store.files.xml_elements import Elements

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'

_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {
    space: f"&#{ord(space)};" for space in "\t\n\r"
}
_FORBIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_UNTYPED, _TEXT = ".spelled", ".text"
"""End the ids of our string attributes: those that hold lists or timestamps, and those of text."""
_NUMBER_KINDS = ("int", "integer", "long", "float", "double")
# The group is atomic as well as possessive, since Python 3.11.2 matches it wrongly otherwise.
_LIST_ITEM = re.compile(r"""\s*+(?:(["'])((?>\\.|(?!\1)[^\\])*+)\1\s*+|([^,]*+)),""", re.DOTALL)
_MEASURES = {"x", "y", "z", "lat", "lon", "lng", "latitude", "longitude", "length", "weight"}


class Attribute(NamedTuple):
    """A declared property."""

    name: str
    kind: str | None
    """None where the file gives no type, so that the values decide."""
    default: str | None = None


def declare(id_: str, name: str, kind: str | None, default: str | None) -> Attribute:
    if id_.endswith(_TEXT):
        return Attribute(name, "text", default)
    return Attribute(name, None if id_.endswith(_UNTYPED) else kind and kind.lower(), default)


class Records:
    """Collects the nodes, or the edges, of a file as text, and then gives them their types."""

    def __init__(self, tag: str, ids: Mapping[str, str]) -> None:
        """`ids` has the column for each XML attribute that every element must have."""
        self.tag, self.count = tag, 0
        self.declared: dict[str, Attribute] = {}
        """By the key that values give."""
        self._ids = ids
        self._id_chunks: dict[str, list[pa.Array]] = {column: [] for column in ids.values()}
        self._values: list[tuple[np.ndarray, pa.Array, pa.Array]] = []
        self._own: dict[Attribute, list[tuple[np.ndarray, pa.Array]]] = {}

    def take(self, batch: Elements) -> Elements:
        """The batch's elements of this kind, each of which becomes a row."""
        elements = batch.named(self.tag).numbered(self.count)
        self.count += len(elements.items)
        for name, column in self._ids.items():
            self._id_chunks[column].append(elements.required(name))
        return elements

    def add_values(self, rows: np.ndarray, keys: pa.Array, texts: pa.Array) -> None:
        self._values.append((rows, keys, texts))

    def add_own(self, attribute: Attribute, rows: np.ndarray, texts: pa.Array) -> None:
        """Values that the format itself names, such as a label. Declared ones come first."""
        if texts.null_count < len(texts):
            self._own.setdefault(attribute, []).append((rows, texts))

    def has_own(self, name: str) -> bool:
        return any(attribute.name == name for attribute in self._own)

    def table(self, options: ReadOptions) -> pa.Table:
        table = {name: pa.chunked_array(ids, pa.string()) for name, ids in self._id_chunks.items()}
        kinds: dict[str, set[str | None]] = {}
        for name, kind, _ in self.declared.values():  # networkx declares a name once for each type
            kinds.setdefault(name, set()).add(kind)
        all_text = not any(kind in _NUMBER_KINDS for each in kinds.values() for kind in each)
        kinds = {own.name: {own.kind} for own in self._own} | kinds
        skipped, retyped = skipped_columns(options), []
        for name, column in self._texts(list(table)).items():
            if name.casefold() in skipped:
                continue
            values = _typed(name, column, kinds.get(name, {None}))
            if kinds.get(name) == {"string"} and name not in names.RESERVED:
                values = _as_numbers(name, column, all_text)
                retyped += [name] if values is not column else []
            table[f"property.{name}" if name in names.ID_COLUMNS else name] = values
        notes = [f"Read {names.listed(retyped)} as numbers, though the file calls them strings."]
        return with_notes(pa.table(table), notes if retyped else [])

    def _texts(self, id_columns: list[str]) -> dict[str, pa.Array]:
        """Each property as text: its declared values, or else the format's own, or its default."""
        columns = {}
        for own, parts in self._own.items():
            rows, texts = zip(*parts, strict=True)
            columns[own.name] = pivot.spread(
                pa.concat_arrays(texts), np.concatenate(rows), self.count
            )
        for name, column in self._declared_values(id_columns):
            columns[name] = pc.coalesce(column, columns[name]) if name in columns else column
        defaults = {name: text for name, _, text in self.declared.values() if text is not None}
        check_expansion(20 * self.count, self.count * sum(8 + len(t) for t in defaults.values()))
        for name, text in defaults.items():
            columns[name] = columns.get(name, pa.nulls(self.count, pa.string())).fill_null(text)
        check_width(len(columns))
        return columns

    def _declared_values(self, id_columns: list[str]) -> Iterator[tuple[str, pa.Array]]:
        if not self._values:
            return
        rows, keys, texts = zip(*self._values, strict=True)
        encoded, values = pa.concat_arrays(keys).dictionary_encode(), pa.concat_arrays(texts)
        check_width(len(encoded.dictionary))
        titles = [
            self.declared[key].name if key in self.declared else key
            for key in encoded.dictionary.to_pylist()
        ]
        named = pa.array(titles, pa.string()).take(encoded.indices)
        for group in pivot.groups(np.concatenate(rows), named, self.count):
            if (row := group.repeated_row()) is not None:
                ids = (pa.concat_arrays(self._id_chunks[name])[row].as_py() for name in id_columns)
                raise InvalidData(
                    f"{group.name!r} has several values on the {self.tag} {' to '.join(ids)!r}. "
                    "If it changes over time, export the graph at one moment."
                )
            yield group.name, pivot.spread(values.take(group.places), group.rows, self.count)


def _typed(name: str, column: pa.Array, kinds: set[str | None]) -> cells.Column:
    if name == "_labels":
        return declared.label_lists(column)
    if name in names.RESERVED or kinds & {"string", "text"}:
        return column
    kind = next(iter(kinds)) if len(kinds) == 1 else None
    if kind and kind.startswith("list"):
        return _lists(name, column, kind.removeprefix("list"))
    if kind is None:
        values = cells.typed(column)
        if values.type == pa.float64() and cells.are_codes(name, column):
            return column
        has_commas = pc.any(pc.match_substring(column, ",")).as_py()
        return column if has_commas and not pa.types.is_list(values.type) else values
    if kind.startswith("big"):  # which may have more digits than a number here can
        return cells.typed(column)
    return declared.declared(name, column, kind, False)


def _lists(name: str, column: pa.Array, kind: str) -> pa.Array:
    """GEXF's lists: `[a, b]` since version 1.3, and before it `a|b`, `a,b` or `a;b`."""
    distinct = column.drop_null().unique()
    lists = pa.array(list(map(_items, distinct.to_pylist())), pa.list_(pa.string()))
    items = _typed(name, lists.values, {kind or "string"})
    return pa.ListArray.from_arrays(lists.offsets, items).take(pc.index_in(column, distinct))


def _items(text: str) -> list[str]:
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        found = _LIST_ITEM.findall(text[1:-1].strip() + ",") if text[1:-1].strip() else []
        return [re.sub(r"\\(.)", r"\1", quoted) or bare.strip() for _, quoted, bare in found]
    separator = next((mark for mark in "|,;" if mark in text), "|")
    return [item.strip() for item in text.split(separator)] if text else []


def _as_numbers(name: str, column: pa.Array, all_text: bool) -> cells.Column:
    """Strings as the numbers that they are, where a writer such as OSMnx makes all into strings.

    Codes and versions must stay text. So the name must be that of a measure, or else the file
    must declare no number at all, and each string must be just how a fraction is written.
    """
    is_measure = name.lower() in _MEASURES
    if not (is_measure or all_text):
        return column
    values = _typed(name, column, {None})
    if is_measure and values.type in (pa.int64(), pa.float64()):
        return values
    if values.type == pa.float64():
        written = formatting.as_text(values)
        is_same = pc.or_(
            pc.equal(written, column), pc.equal(written, formatting.joined(column, ".0"))
        )
        if pc.all(is_same).as_py():
            return values
    return column


def check_characters(table: pa.Table) -> None:
    """Refuse what XML cannot hold, before any of the file is written."""
    titles = pa.array(table.column_names, pa.string())
    columns = (column for batch in formatting.batches(table) for column in batch.columns)
    for column in chain([titles], columns):
        items = column.flatten() if pa.types.is_list(column.type) else column
        if formatting.is_text(items.type):
            text = formatting.as_text(column)
            for unfit in text.filter(pc.match_substring_regex(text, _FORBIDDEN))[:1]:
                raise InvalidData(
                    f"XML cannot hold the control character in {unfit.as_py()[:80]!r}. "
                    "Use another format."
                )


def declarations(table: pa.Table, prefix: str) -> Iterator[tuple[str, str, str]]:
    """For each column but the ids: its name, and the id and type to declare it with."""
    for at, field in enumerate(table.schema):
        if field.name not in names.ID_COLUMNS:
            kind = cells.KINDS.get(field.type)
            suffix = {None: _UNTYPED, "string": _TEXT}.get(kind, "")
            yield field.name, f"{prefix}{at}{suffix}", kind or "string"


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
    return formatting.replaced(text, _ESCAPES)


def escaped_name(name: str) -> str:
    return str(escaped(pa.array([name]))[0])
