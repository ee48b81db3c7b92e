"""The JSON parser. Large text is parsed in pieces, so that other threads run in between."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files.source import MAX_COLUMNS

MAX_VALUES_AT_ONCE = 2_000_000
"""The most values in a row, which cannot be parsed in pieces."""

_PIECE_BYTES = 1 << 20
_DEEPEST_SPLIT = 4
_SPACE = b" \t\r\n"
_NEXT_OBJECT = re.compile(rb"\}\s*+\{")
_OPENING, _CLOSING, _COMMA, _QUOTE = 1, 2, 3, 4
_MARKS = {b"[{": _OPENING, b"]}": _CLOSING, b",": _COMMA, b'"': _QUOTE}
_MARK_OF_BYTE = bytes(
    next((mark for characters, mark in _MARKS.items() if byte in characters), 0)
    for byte in range(256)
)


def parse_json(text: bytes | str, *, strict: bool = False) -> Any:
    """The value, with whole numbers exact. Unless `strict`, NaN is read as Python writes it."""
    try:
        value = from_json(text, allow_inf_nan=not strict, cache_strings="keys")
    except (ValueError, TypeError) as error:  # the second is for half a surrogate pair
        raise InvalidData(f"This is not valid JSON: {error}.") from None
    _check_keys(text.encode() if isinstance(text, str) else text, value)
    return value


class Json(NamedTuple):
    """A value that is not yet parsed: the part of a document from `start` to `stop`."""

    document: bytes
    start: int
    stop: int
    strict: bool = False

    @classmethod
    def of(cls, document: bytes, *, strict: bool = False) -> "Json":
        return cls(document, 0, len(document), strict)

    @property
    def text(self) -> bytes:
        return self.document[self.start : self.stop].strip(_SPACE)

    def starts_with(self, marks: bytes) -> bool:
        """Whether these are its first characters, apart from spaces."""
        pattern = b"".join(rb"\s*+" + re.escape(bytes([mark])) for mark in marks)
        return bool(re.compile(pattern).match(self.document, self.start, self.stop))

    @property
    def is_lines(self) -> bool:
        """Whether it starts with an object, and another one follows it."""
        if not self.starts_with(b"{") or not _NEXT_OBJECT.search(self.document, self.start):
            return False
        end = max((int(block[-1]) for block in self._item_ends() if len(block)), default=self.stop)
        return self._replace(start=end + 1).starts_with(b"{")

    def value(self, depth: int = 0) -> Any:
        """The whole value. A large one is put together from its members or pieces."""
        if self.stop - self.start > _PIECE_BYTES and depth < _DEEPEST_SPLIT:
            if self.starts_with(b"{"):
                return {key: part.value(depth + 1) for key, part in self.members().items()}
            if self.starts_with(b"["):
                return [item for piece in self.pieces() for item in piece]
        return self._parsed(self.document[self.start : self.stop], self.start)

    def members(self) -> dict[str, "Json"]:
        """The values of an object by their keys."""
        if not self.starts_with(b"{"):
            raise InvalidData(f"Expected a JSON object, and found {self.text[:40]!r}.")
        ends = list(islice((int(at) for block in self._item_ends() for at in block), MAX_COLUMNS))
        if len(ends) == MAX_COLUMNS:
            raise TooLarge(f"The JSON object has {MAX_COLUMNS:,} keys or more.")
        if not ends or self.document[ends[-1] : self.stop].strip(_SPACE) != b"}":
            if self.stop - self.start <= _PIECE_BYTES:
                self.value()  # the parser says where
            raise InvalidData("This is not valid JSON: it is cut short, or goes on past its end.")
        if self.starts_with(b"{}"):
            return {}
        opening = self.document.find(b"{", self.start)
        members = dict(self._member(*pair) for pair in pairwise([opening, *ends]))
        if len(members) < len(ends):
            raise InvalidData("The JSON object has one key twice.")
        return members

    def _member(self, before: int, stop: int) -> tuple[str, "Json"]:
        head = _without_escapes(self.document[before + 1 : min(stop, before + 8192)])
        key_end = head.find(b'"', head.find(b'"') + 1)
        colon = before + 1 + head.find(b":", key_end)
        # With a stand-in for the value, the parser checks the key and the colon.
        [key] = self._parsed(b"{" + self.document[before + 1 : colon + 1] + b"0}", before)
        return key, self._replace(start=colon + 1, stop=stop)

    def pieces(self) -> Iterator[list[Any]]:
        """The items of an array, about a megabyte at a time."""
        if not self.starts_with(b"["):
            raise InvalidData(f"Expected a JSON array, and found {self.text[:40]!r}.")
        lasts = (int(block[-1]) for block in self._item_ends() if len(block))
        cuts = [at for at in lasts if self.document[at] == ord(",")]
        for start, stop in pairwise([self.start, *cuts, self.stop]):
            text = self.document[start:stop]
            text = text if start == self.start else b"[" + text[1:]
            text = text if stop == self.stop else text + b"]"
            items = self._parsed(text, start)
            if cuts and not items:
                line = self.document.count(b"\n", 0, start) + 1
                raise InvalidData(f"This is not valid JSON: a stray comma near line {line}.")
            yield items

    def _item_ends(self) -> Iterator[np.ndarray]:
        """For each block of text, the places of this value's own commas and closing bracket."""
        depth = quotes = 0
        at = self.start
        while at < self.stop:
            block = _without_escapes(self.document[at : min(at + _PIECE_BYTES, self.stop)])
            marks = np.frombuffer(block.translate(_MARK_OF_BYTE), np.uint8)
            places = np.flatnonzero(marks != 0)
            marks = marks[places]
            is_quote = marks == _QUOTE
            in_string = np.logical_xor.accumulate(is_quote) ^ bool(quotes % 2)
            outside = np.flatnonzero(~(in_string | is_quote))
            places, marks = places[outside], marks[outside]
            steps = (marks == _OPENING).astype(np.int8) - (marks == _CLOSING)
            depths = depth + steps.cumsum()
            ends = at + places[(marks == _COMMA) & (depths == 1)]
            if len(closing := places[depths <= 0]):
                yield np.append(ends[ends < at + closing[0]], at + closing[0])
                return
            yield ends
            depth += int(steps.sum())
            quotes += int(np.count_nonzero(is_quote))
            at += len(block) + block.endswith(b"\\")  # past an escape that the block cut in two

    def _parsed(self, text: bytes, start: int) -> Any:
        """The value of `text`. An error gives its place as if the text stood at `start`."""
        _check_size(text)
        try:
            return parse_json(text, strict=self.strict)
        except InvalidData:
            lines = self.document.count(b"\n", 0, start)
            columns = start - self.document.rfind(b"\n", 0, start) - 1
            return parse_json(b"\n" * lines + b" " * columns + text, strict=self.strict)


def line_pieces(text: bytes) -> Iterator[list[Any]]:
    """The value on each line that is not blank, about a megabyte at a time."""
    start, first_line = 0, 1
    while start < len(text):
        stop = text.find(b"\n", start + _PIECE_BYTES) + 1 or len(text)
        lines = text[start:stop].splitlines()
        filled = list(filter(bytes.strip, lines))
        array = b"[%b]" % b",".join(filled)
        _check_size(max(lines, key=len))
        try:
            values = parse_json(array)
        except InvalidData:
            values = []
        if len(values) != len(filled):
            values = [_line(*each) for each in enumerate(lines, first_line) if each[1].strip()]
        yield values
        start, first_line = stop, first_line + len(lines)


def _line(number: int, line: bytes) -> Any:
    try:
        return parse_json(line)
    except InvalidData as error:
        reason = str(error).removeprefix("This").replace("line 1 ", "")
        raise InvalidData(f"Line {number}{reason}") from None


def _check_keys(text: bytes, value: Any) -> None:
    """Refuse an object that has a key twice, of which the parser kept only the last value.

    The lost value took a colon with it, so the slow search is needed only if one is missing.
    """
    codes = np.frombuffer(text, np.uint8)
    colons = np.flatnonzero(codes == ord(":"))
    most_keys = np.count_nonzero(codes[colons - 1] <= ord('"'))  # a key's follows a quote or space
    rows = value if type(value) is list else [value]
    if most_keys < 2 or (set(map(type, rows)) == {dict} and most_keys == sum(map(len, rows))):
        return
    if len(colons) > to_json(value).count(b":") or re.search(rb"\\u003[aA]", text):  # also a colon
        json.loads(text, object_pairs_hook=_check_pairs)


def _check_pairs(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidData(f"This has the key {key!r} twice in one object. Rename or remove one.")


def _without_escapes(text: bytes) -> bytes:
    """Text of the same length, in which each quote opens or closes a string."""
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


def _check_size(text: bytes) -> None:
    if len(text) > 4 * _PIECE_BYTES and sum(map(text.count, b",[{")) > MAX_VALUES_AT_ONCE:
        raise TooLarge(f"A row of JSON has more than {MAX_VALUES_AT_ONCE:,} values.")
