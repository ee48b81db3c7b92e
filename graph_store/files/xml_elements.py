"""XML, read safely and a batch of elements at a time, with no Python loop over them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, compress, repeat
from operator import attrgetter
from typing import NamedTuple, NoReturn
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

import numpy as np
import pyarrow as pa

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files.source import MAX_NESTING, utf8

_STEP_BYTES = 1 << 16


class Elements(NamedTuple):
    """Some elements, and for each the row of the node or edge that it belongs to."""

    items: list[Element]
    rows: np.ndarray

    def named(self, tag: str) -> "Elements":
        tags = list(map(attrgetter("tag"), self.items))
        present = set(tags)
        wanted = {each for each in present if local_name(each) == tag}
        if wanted == present:
            return self
        if not wanted:
            return Elements([], self.rows[:0])
        return self.where(np.frombuffer(bytes(map(wanted.__contains__, tags)), bool))

    def where(self, mask: np.ndarray) -> "Elements":
        return Elements(list(compress(self.items, mask.tobytes())), self.rows[mask])

    def numbered(self, first: int) -> "Elements":
        return Elements(self.items, np.arange(first, first + len(self.items)))

    def child_counts(self) -> np.ndarray:
        return np.fromiter(map(len, self.items), np.intp, len(self.items))

    def children(self) -> "Elements":
        parents = self.where(self.child_counts() > 0)
        items = list(
            chain.from_iterable(map(Element.__getitem__, parents.items, repeat(slice(None))))
        )
        return Elements(items, np.repeat(parents.rows, parents.child_counts()))

    def texts(self) -> pa.Array:
        return pa.array(list(map(attrgetter("text"), self.items)), pa.string()).fill_null("")

    def attribute(self, name: str) -> pa.Array:
        return pa.array(list(map(Element.get, self.items, repeat(name))), pa.string())

    def required(self, name: str) -> pa.Array:
        values = self.attribute(name)
        if values.null_count:
            required(next(item for item in self.items if item.get(name) is None), name)
        return values


def local_name(tag: str) -> str:
    """A tag without its namespace."""
    return tag.rpartition("}")[2]


def required(element: Element, attribute: str) -> str:
    if (value := element.get(attribute)) is None:
        tag, shown = local_name(element.tag), str(element.attrib)[:120]
        raise InvalidData(f"A <{tag}> has no `{attribute}`: {shown}.")
    return value


def batches(
    data: bytes, encoding: str | None, root: str, containers: Collection[str]
) -> Iterator[Elements]:
    """The elements of a document that stand right inside the root or one of the `containers`.

    Each comes once it is whole, and is then forgotten, so the whole tree is never in memory.
    """
    data, encoding = (utf8(data, encoding), "utf-8") if encoding else (data, None)
    builder = TreeBuilder()
    top = builder.start("", {})  # the parser hands out no element before the end, so all go here
    parser = XMLParser(target=builder, encoding=encoding)
    start, step, newest = 0, _STEP_BYTES, top
    try:
        _check_start(data, encoding, root)
        while start < len(data):
            parser.feed(data[start : start + step])
            start += step
            path = _open_path(top)
            step = 2 * step if path[-1] is newest else _STEP_BYTES  # expat rescans an open tag
            newest = path[-1]
            yield contents(_detach_whole(path[1:], {root, *containers}), containers)
        parser.close()
    except (ParseError, expat.ExpatError, ValueError, LookupError) as error:
        raise InvalidData(
            f"This is not well-formed XML: {error}. If it is not in the encoding that it "
            "declares, give the `encoding` option."
        ) from None
    yield contents(top[0][:], containers)


def _open_path(top: Element) -> list[Element]:
    """The elements that may still be open: the last child, its last child, and so on."""
    path = [top]
    while len(path[-1]):
        path.append(path[-1][-1])
        check_depth(len(path) - 1)
    return path


def check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise TooLarge(f"The XML is nested more than {MAX_NESTING} deep.")


def _detach_whole(path: list[Element], containers: Collection[str]) -> list[Element]:
    whole = []
    for element in path:
        if local_name(element.tag) not in containers:
            break
        whole += element[:-1]
        del element[:-1]
    return whole


def contents(items: list[Element], containers: Collection[str]) -> Elements:
    """The elements, with each container among them replaced by what it holds."""
    for depth in range(2, MAX_NESTING + 2):
        tags = {tag for tag in set(map(attrgetter("tag"), items)) if local_name(tag) in containers}
        if not tags:
            break
        check_depth(depth)
        items = [each for item in items for each in (item if item.tag in tags else [item])]
    return Elements(items, np.zeros(len(items), np.intp))


class _RootReached(Exception):
    pass


def _check_start(data: bytes, encoding: str | None, root: str) -> None:
    """Refuse another kind of document, and a DOCTYPE that would make the text grow."""

    def start(name: str, _: object) -> NoReturn:
        if (tag := name.rpartition(":")[2]) != root:
            raise InvalidData(f"Expected a <{root}> document, but this one is <{tag[:40]}>.")
        raise _RootReached

    def refuse(*_: object) -> NoReturn:
        raise InvalidData(
            "The XML defines entities or defaults in a DOCTYPE, which are not expanded."
        )

    parser = expat.ParserCreate(encoding)
    parser.StartElementHandler = start
    parser.EntityDeclHandler = parser.AttlistDeclHandler = parser.SkippedEntityHandler = refuse
    with suppress(_RootReached):
        parser.Parse(data, True)
