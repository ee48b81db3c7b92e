"""GEXF, Gephi's own format, in any version."""

from collections.abc import Iterator
from itertools import chain, count
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa

from densigraph.graph_store.files import formatting, markup, xml_elements
from densigraph.graph_store.files.markup import Attribute, Records
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.xml_elements import Elements, required

_WEIGHT = Attribute("weight", "double")
_BUILT_IN = {
    "node": (Attribute("label", "string"),),
    "edge": (Attribute("label", "string"), _WEIGHT),
}
"""Properties that are attributes of the element itself."""
_READ = {"label": "text", "weight": "double", "pid": "text", "kind": "text"} | dict.fromkeys(
    ["start", "end", "timestamp"]
)
"""All such attributes that are read, and their types."""
_DRAWING = {"position": ("x", "y", "z"), "color": ("r", "g", "b"), "size": ("value",)}
_CONTAINERS = ("graph", "nodes", "edges")


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    nodes = Records("node", {"id": "_id"})
    edges = Records("edge", {"source": "_from", "target": "_to"})
    for batch in xml_elements.batches(data, options.encoding, "gexf", _CONTAINERS):
        for depth in count(3, 2):
            if not batch.items:
                break
            xml_elements.check_depth(depth)
            for element in batch.named("attributes").items:
                records = edges if element.get("class") == "edge" else nodes
                if element.get("class") != "graph":
                    records.declared.update(_attributes(element))
            batch = xml_elements.contents(_add(nodes, batch) + _add(edges, batch), _CONTAINERS)
    table = edges.table(options)
    is_declared = any(attribute.name == "weight" for attribute in edges.declared.values())
    if "weight" in table.column_names and not is_declared:  # Gephi leaves out a weight of 1
        at = table.column_names.index("weight")
        table = table.set_column(at, "weight", table[at].fill_null(1.0))
    return nodes.table(options), table


def _attributes(element: Element) -> Iterator[tuple[str, Attribute]]:
    for item in element.findall("{*}attribute"):
        id_ = required(item, "id")
        default = item.findtext("{*}default") or None
        yield id_, markup.declare(id_, item.get("title", id_), item.get("type"), default)


def _add(records: Records, batch: Elements) -> list[Element]:
    """Add the batch's nodes or edges, and return the lists of others that are nested in them."""
    elements = records.take(batch)
    children = elements.children()
    for tag, keys in _DRAWING.items() if records.tag == "node" else ():
        parts = children.named(tag)
        for key in keys:  # named as in Gephi's GraphML
            name = tag if key == "value" else key
            records.add_own(Attribute(name, None), parts.rows, parts.attribute(key))
    given = set(chain.from_iterable(map(Element.keys, elements.items)))
    for name, kind in _READ.items():
        if name in given:
            records.add_own(Attribute(name, kind), elements.rows, elements.attribute(name))
    values = children.named("attvalues").children()
    ids = values.attribute("for")
    if ids.null_count:  # before version 1.1
        ids = values.required("id")
    records.add_values(values.rows, ids, values.required("value"))
    return children.named("nodes").items + children.named("edges").items


def write(nodes: pa.Table, edges: pa.Table) -> Iterator[bytes]:
    markup.check_characters(nodes)
    markup.check_characters(edges)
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
