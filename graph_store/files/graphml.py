"""GraphML, with the additions of yEd and of Neo4j's APOC."""

from collections.abc import Iterator
from itertools import count
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import formatting, markup, xml_elements
from densigraph.graph_store.files.markup import Attribute, Records
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.xml_elements import Elements, required


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    """Nested graphs are flattened: a group is a node like the others."""
    nodes = Records("node", {"id": "_id"})
    edges = Records("edge", {"source": "_from", "target": "_to"})
    for batch in xml_elements.batches(data, options.encoding, "graphml", ("graph",)):
        for depth in count(2, 2):
            if not batch.items:
                break
            xml_elements.check_depth(depth)
            if batch.named("hyperedge").items:
                raise InvalidData("The file has hyperedges. An edge here joins two nodes.")
            for key in batch.named("key").items:
                for records in (nodes, edges):
                    if key.get("for", "all") in (records.tag, "all"):
                        records.declared[required(key, "id")] = _key(key)
            inner = _add(nodes, batch) + _add(edges, batch)
            batch = xml_elements.contents(inner, ("graph",))
    return _table(nodes, "labels", options), _table(edges, "label", options)


def _key(key: Element) -> Attribute:
    id_ = required(key, "id")
    kind = None if key.get("attr.list") else key.get("attr.type")
    return markup.declare(id_, key.get("attr.name", id_), kind, key.findtext("{*}default") or None)


def _add(records: Records, batch: Elements) -> list[Element]:
    """Add the batch's nodes or edges, and return the graphs that are nested in them."""
    elements = records.take(batch)
    if records.tag == "node":
        labels = elements.attribute("labels")
        if labels.null_count < len(labels):
            labels = pc.replace_substring(pc.ascii_trim(labels, ":"), ":", ";")
        records.add_own(Attribute("_labels", None), elements.rows, labels)
    else:
        records.add_own(Attribute("_label", None), elements.rows, elements.attribute("label"))
    children = elements.children()
    data = children.named("data")
    graphs = [] if data is children else children.named("graph").items
    if (is_drawing := data.child_counts() > 0).any():
        drawings, data = data.where(is_drawing), data.where(~is_drawing)
        path = f".//{{*}}{records.tag.title()}Label"  # all else in yEd's data is drawing
        captions = pa.array([item.findtext(path, "").strip() for item in drawings.items])
        has_caption = pc.not_equal(captions, "").to_numpy(zero_copy_only=False)
        records.add_own(
            Attribute("label", None), drawings.rows[has_caption], captions.filter(has_caption)
        )
    records.add_values(data.rows, data.required("key"), data.texts())
    return graphs


def _table(records: Records, name: str, options: ReadOptions) -> pa.Table:
    """APOC writes labels twice: on the element, and as the property `name`."""
    table = records.table(options)
    if name not in table.column_names or not records.has_own(f"_{name}"):
        return table
    labels = table[f"_{name}"]
    copy = formatting.joined(":", pc.binary_join(labels, ":")) if name == "labels" else labels
    return table.drop_columns(name) if table[name].equals(copy) else table


def write(nodes: pa.Table, edges: pa.Table) -> Iterator[bytes]:
    markup.check_characters(nodes)
    markup.check_characters(edges)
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
