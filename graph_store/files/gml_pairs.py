"""The text of a GML file as arrays of keys and values, with no Python loop over them."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files.source import MAX_NESTING, check_expansion

_SPACE, _WORD, _QUOTE, _OPENING, _CLOSING = range(5)
_CLASSES = {b" \t\r\n\f\v": _SPACE, b'"': _QUOTE, b"[": _OPENING, b"]": _CLOSING}
_CLASS_OF_BYTE = bytes(
    next((class_ for characters, class_ in _CLASSES.items() if byte in characters), _WORD)
    for byte in range(256)
)
_STRING_OR_COMMENT = re.compile(rb'"[^"]*+"|#(?<![^\s\[\]"]#)[^\r\n]*+')
_MAX_BYTES = 2**31 - 1


class Pairs(NamedTuple):
    """Each `key value` of a file, in order. The value `[` opens a list of further pairs."""

    keys: pa.DictionaryArray
    values: pa.Array
    """As they are written, with any quotes."""
    is_list: np.ndarray
    parents: np.ndarray
    """The pair whose list each one is in, or -1."""

    def find(self, key: str, parent: int) -> np.ndarray:
        """The pairs with this key that are right inside the list of `parent`."""
        code = self.keys.dictionary.index(key).as_py()
        return np.flatnonzero((np.asarray(self.keys.indices) == code) & (self.parents == parent))

    def within(self, records: np.ndarray) -> tuple[np.ndarray, pa.Array, pa.Array]:
        """Every value in these lists: which list has it, its name, and the value.

        The name of `b` in `a [ b 1 ]` is `a.b`.
        """
        found: list[tuple[np.ndarray, pa.Array, np.ndarray]] = []
        lists, rows, prefixes = records, np.arange(len(records)), None
        while not found or len(lists):
            place_of = np.full(len(self.parents) + 1, -1, np.int32)
            place_of[lists] = np.arange(len(lists))
            places = place_of[self.parents]
            inside = np.flatnonzero(places >= 0)
            places, titles = places[inside], self.keys.take(inside).dictionary_decode()
            if prefixes is not None:
                size = int(np.asarray(pc.binary_length(prefixes))[places].sum())
                check_expansion(self.values.nbytes, size)
                titles = pc.binary_join_element_wise(prefixes.take(places), titles, ".")
            is_list, rows = self.is_list[inside], rows[places]
            found.append((rows[~is_list], titles.filter(~is_list), inside[~is_list]))
            lists, rows, prefixes = inside[is_list], rows[is_list], titles.filter(is_list)
        all_rows, all_titles, pairs = zip(*found, strict=True)
        values = self.values.take(np.concatenate(pairs))
        return np.concatenate(all_rows), pa.concat_arrays(all_titles), values


def parse(text: bytes) -> Pairs:
    if len(text) > _MAX_BYTES:
        raise TooLarge("A GML file may have 2 GiB. Use tables of nodes and edges.")
    text = _without_comments(text)
    starts, stops, classes = _tokens(text)

    def unexpected(token: int) -> InvalidData:
        line = text.count(b"\n", 0, starts[token]) + 1
        shown = text[starts[token] : stops[token]].decode(errors="replace")[:40]
        return InvalidData(f"Line {line} of the GML file has an unexpected {shown!r}.")

    # Apart from each `]`, the tokens are a key, a value, a key, a value and so on.
    is_closing = classes == _CLOSING
    paired, closings = np.flatnonzero(~is_closing), np.flatnonzero(is_closing)
    keys, values = paired[0::2], paired[1::2]
    depths = np.cumsum((classes == _OPENING).astype(np.int8) - is_closing, dtype=np.int32)
    initials = np.frombuffer(text, np.uint8)[starts[keys]]
    is_letter = ((initials | 32) - ord("a") < 26) | (initials == ord("_")) | (initials > 127)
    follows_key = (closings - np.arange(len(closings))) % 2 == 1
    faults = np.concatenate([keys[~is_letter], closings[follows_key | (depths[closings] < 0)]])
    if len(faults):
        raise unexpected(faults.min())
    if depths.max(initial=0) >= MAX_NESTING:
        raise TooLarge(f"The GML is nested more than {MAX_NESTING} deep.")
    if len(keys) > len(values) or depths[-1:].any() or text.count(b'"') % 2:
        raise InvalidData("The GML file ends too early: a `]`, a quote or a value is missing.")
    # Between the tokens lie the gaps, so both together tile the text, as Arrow's strings must.
    offsets = np.append(np.column_stack([starts, stops]), np.int32(len(text)))
    tiles = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    is_list = classes[values] == _OPENING
    return Pairs(
        tiles.take(2 * keys).dictionary_encode(),
        tiles.take(2 * values),
        is_list,
        _parents(depths[keys], is_list),
    )


def _without_comments(text: bytes) -> bytes:
    if b"#" not in text:
        return text
    data = np.frombuffer(text, np.uint8)
    quotes, marks = np.flatnonzero(data == ord('"')), np.flatnonzero(data == ord("#"))
    if (quotes.searchsorted(marks) % 2).all():  # each one is in a string
        return text
    blanked, last = bytearray(text), marks[-1]
    for match in _STRING_OR_COMMENT.finditer(text):
        if match.start() > last:
            break
        if match[0].startswith(b"#"):
            blanked[match.start() : match.end()] = b" " * len(match[0])
    return bytes(blanked)


def _tokens(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each token starts and stops, and the class of its first byte."""
    classes = np.frombuffer(text.translate(_CLASS_OF_BYTE), np.uint8)
    is_quote = classes == _QUOTE
    in_string = np.logical_xor.accumulate(is_quote)  # from an opening quote to before its closing
    is_word = classes == _WORD
    continues = np.zeros(len(text) + 1, bool)  # whether a byte is in the token of the one before
    continues[1:-1] = in_string[:-1] | (is_word[:-1] & is_word[1:])
    in_token = in_string | (classes != _SPACE)
    starts = np.flatnonzero(in_token & ~continues[:-1]).astype(np.int32)
    stops = np.flatnonzero(in_token & ~continues[1:]).astype(np.int32) + 1
    return starts, stops, classes[starts]


def _parents(depths: np.ndarray, is_list: np.ndarray) -> np.ndarray:
    """For each pair, the last one before it that opened a list at the depth above."""
    parents = np.full(len(depths), -1, np.int32)
    for depth in range(1, depths.max(initial=0) + 1):
        opens = is_list & (depths == depth - 1)
        inside = np.flatnonzero(depths == depth)
        parents[inside] = np.flatnonzero(opens)[np.cumsum(opens, dtype=np.int32)[inside] - 1]
    return parents
