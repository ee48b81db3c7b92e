"""GraphML, with the additions of yEd and of Neo4j's APOC."""

from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

import pyarrow as pa

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import formatting, markup
from densigraph.graph_store.files.markup import Attribute, required
from densigraph.graph_store.files.options import ReadOptions


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    """Nested graphs are flattened: a group is a node like the others."""
    keys: dict[str, dict[str, Attribute]] = {"node": {}, "edge": {}}
    nodes, edges = [], []
    tags = ("key", "node", "edge", "hyperedge")
    for element in markup.elements(data, options.encoding, "graphml", tags):
        if element.tag == "node":
            nodes.append(_node(element, keys["node"]))
        elif element.tag == "edge":
            edges.append(_edge(element, keys["edge"]))
        elif element.tag == "hyperedge":
            raise InvalidData("The file has hyperedges. An edge here joins two nodes.")
        else:
            for owner, declared in keys.items():
                if element.get("for", "all") in (owner, "all"):
                    declared[required(element, "id")] = _key(element)
    return (
        markup.typed_table(nodes, keys["node"].values()),
        markup.typed_table(edges, keys["edge"].values()),
    )


def _key(key: Element) -> Attribute:
    id_ = required(key, "id")
    kind = None if key.get("attr.list") else key.get("attr.type")
    return markup.declare(id_, key.get("attr.name", id_), kind, key.findtext("default") or None)


def _node(node: Element, keys: Mapping[str, Attribute]) -> dict[str, str]:
    row = {"_id": required(node, "id")} | _values(node, keys)
    if labels := node.get("labels"):
        row.pop("labels", None)
        row["_labels"] = labels.strip(":").replace(":", ";")
    return row


def _edge(edge: Element, keys: Mapping[str, Attribute]) -> dict[str, str]:
    row = {"_from": required(edge, "source"), "_to": required(edge, "target")} | _values(edge, keys)
    if label := edge.get("label"):
        row.pop("label", None)
        row["_label"] = label
    return row


def _values(element: Element, keys: Mapping[str, Attribute]) -> dict[str, str]:
    row = {}
    for data in element.findall("data"):
        key = required(data, "key")
        if not len(data):
            row[keys[key].name if key in keys else key] = data.text or ""
        elif caption := data.findtext(f".//{element.tag.title()}Label", "").strip():
            row.setdefault("label", caption)  # all else in yEd's data is drawing
    return row


def write(nodes: pa.Table, edges: pa.Table) -> Iterator[bytes]:
    yield f'{markup.DECLARATION}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'.encode()
    keys = {
        "node": list(markup.declarations(nodes, "n")),
        "edge": list(markup.declarations(edges, "e")),
    }
    for owner, declared in keys.items():
        for name, id_, kind in declared:
            typed = f'attr.name="{markup.escaped_name(name)}" attr.type="{kind}"'
            yield f'<key id="{id_}" for="{owner}" {typed}/>\n'.encode()
    yield b'<graph edgedefault="directed">\n'
    for tag, table in (("node", nodes), ("edge", edges)):
        for batch in formatting.batches(table):
            values = [
                markup.optional(f'<data key="{id_}">', batch[name], "</data>")
                for name, id_, _ in keys[tag]
            ]
            rows = formatting.joined(*markup.opening(batch), ">", *values, f"</{tag}>\n")
            yield formatting.text_bytes(rows)
    yield b"</graph>\n</graphml>\n"
