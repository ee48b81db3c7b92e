"""GEXF, Gephi's own format, in any version."""

from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import formatting, markup
from densigraph.graph_store.files.markup import Attribute, required
from densigraph.graph_store.files.options import ReadOptions

_WEIGHT = Attribute("weight", "double")
_BUILT_IN = {
    "node": (Attribute("label", "string"),),
    "edge": (Attribute("label", "string"), _WEIGHT),
}
"""Properties that are attributes of the element itself."""
_DRAWING = {"position": ("x", "y", "z"), "color": ("r", "g", "b"), "size": ("value",)}


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    declared: dict[str, dict[str, Attribute]] = {"node": {}, "edge": {}}
    nodes, edges = [], []
    for element in markup.elements(data, options.encoding, "gexf", ("attributes", "node", "edge")):
        if element.tag == "node":
            ids = {"_id": required(element, "id")}
            nodes.append(ids | _drawing(element) | _values(element, declared["node"]))
        elif element.tag == "edge":
            ends = {"_from": required(element, "source"), "_to": required(element, "target")}
            edges.append(ends | _values(element, declared["edge"]))
        else:
            declared.get(element.get("class", "node"), {}).update(_attributes(element))
    return _table(nodes, "node", declared["node"]), _table(edges, "edge", declared["edge"])


def _table(rows: list[dict[str, str]], tag: str, declared: Mapping[str, Attribute]) -> pa.Table:
    own = {attribute.name for attribute in declared.values()}
    built_in = [attribute for attribute in _BUILT_IN[tag] if attribute.name not in own]
    table = markup.typed_table(rows, [*built_in, *declared.values()])
    if _WEIGHT in built_in and "weight" in table.column_names:  # Gephi leaves out a weight of 1
        at = table.column_names.index("weight")
        return table.set_column(at, "weight", table[at].fill_null(1.0))
    return table


def _attributes(element: Element) -> Iterator[tuple[str, Attribute]]:
    for item in element.findall("attribute"):
        id_ = required(item, "id")
        default = item.findtext("default") or None
        yield id_, markup.declare(id_, item.get("title", id_), item.get("type"), default)


def _drawing(node: Element) -> dict[str, str]:
    """Position, colour and size, named as in Gephi's GraphML."""
    return {
        part.tag if key == "value" else key: part.attrib[key]
        for part in node
        for key in _DRAWING.get(part.tag, ())
        if key in part.attrib
    }


def _values(element: Element, declared: Mapping[str, Attribute]) -> dict[str, str]:
    row = {}
    for item in element.iter("attvalue"):
        key = item.get("for") or required(item, "id")
        name = declared[key].name if key in declared else key
        if name in row:
            raise InvalidData(
                f"{name!r} changes over time on the {element.tag} {element.get('id')!r}. "
                "Export the graph at one moment."
            )
        row[name] = required(item, "value")
    given = element.attrib
    return {name: given[name] for name, *_ in _BUILT_IN[element.tag] if name in given} | row


def write(nodes: pa.Table, edges: pa.Table) -> Iterator[bytes]:
    yield (
        f'{markup.DECLARATION}<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
        '<graph defaultedgetype="directed" mode="static">\n'
    ).encode()
    for tag, table in (("node", nodes), ("edge", edges)):
        yield f'<attributes class="{tag}" mode="static">\n'.encode()
        for name, id_, kind in _declarations(tag, table):
            title = markup.escaped_name(name)
            yield f'<attribute id="{id_}" title="{title}" type="{kind}"/>\n'.encode()
        yield b"</attributes>\n"
    yield from _elements("node", nodes)
    yield from _elements("edge", edges)
    yield b"</graph>\n</gexf>\n"


def _declarations(tag: str, table: pa.Table) -> list[tuple[str, str, str]]:
    return [
        (name, id_, kind)
        for name, id_, kind in markup.declarations(table, tag[0])
        if Attribute(name, kind) not in _BUILT_IN[tag]
        or (name == "weight" and table[name].null_count)
    ]


def _elements(tag: str, table: pa.Table) -> Iterator[bytes]:
    yield f"<{tag}s>\n".encode()
    declared, done = _declarations(tag, table), 0
    built_in = [
        name
        for name, _, kind in markup.declarations(table, "")
        if Attribute(name, kind.replace("long", "double")) in _BUILT_IN[tag]
    ]
    for batch in formatting.batches(table):
        parts = markup.opening(batch)
        if tag == "edge":
            parts.append(markup.optional(' id="', pa.array(done + np.arange(len(batch))), '"'))
        parts += [markup.optional(f' {name}="', batch[name], '"') for name in built_in]
        values = [
            markup.optional(f'<attvalue for="{id_}" value="', batch[name], '"/>')
            for name, id_, _ in declared
        ]
        parts += ["><attvalues>", *values, f"</attvalues></{tag}>\n"] if values else ["/>\n"]
        yield formatting.text_bytes(formatting.joined(*parts))
        done += len(batch)
    yield f"</{tag}s>\n".encode()
