"""Bodies that are one JSON object: a config, a query or a patch."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import Any, TypeVar

from fastapi import Request

from densigraph.app.http.bodies import Body, receive
from densigraph.app.http.calls import read
from densigraph.app.http.context import engine_of
from densigraph.app.http.media import require_json
from densigraph.app.http.replies import to_json
from densigraph.app.schema.errors import Refusal, TooLarge
from densigraph.app.service.task import Task
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.json_text import Json

MAX_DEPTH = 32
MAX_CONTAINERS = 2_000_000
"""The most lists and objects in a body. Python's garbage collector stops all threads for them."""

_QUICK_BYTES = 16 << 10
_TEXT_COPIES = 4
_BYTES_A_VALUE = 64
_BYTES_A_CONTAINER = 200
"""These allow for the copy that validation makes."""

Checked = TypeVar("Checked")


@dataclass
class ParsingCost:
    """What parsing will take, as told by the commas and brackets of the text."""

    nbytes: int = 0
    containers: int = 0

    def add(self, text: bytes) -> None:
        containers = text.count(b"[") + text.count(b"{")
        values = text.count(b",") + text.count(b":")
        self.containers += containers
        self.nbytes += (
            _TEXT_COPIES * len(text) + _BYTES_A_VALUE * values + _BYTES_A_CONTAINER * containers
        )
        if self.containers > MAX_CONTAINERS:
            raise TooLarge(
                f"The body has over {MAX_CONTAINERS:,} lists and objects. "
                "Send it in batches, or send rows as a table."
            )


async def receive_json(
    request: Request, inspect: Callable[[bytes], object] = lambda chunk: None
) -> Body:
    """A body that must be JSON, not yet parsed."""
    body = await receive(request, "max_json_size", _TEXT_COPIES, inspect)
    if body.size:
        require_json(request)
    return body


async def json_body(request: Request, check: Callable[[dict[str, Any]], Checked]) -> Checked:
    """What `check` makes of the body's JSON object. An empty body is an empty object.

    A large body is admitted before it is parsed, and stays reserved while its request lasts.
    """
    budget, cost = engine_of(request).budget, ParsingCost()
    body = await receive_json(request, cost.add)
    if body.size <= _QUICK_BYTES:
        return check(_json_object(body.read()))

    def parse(task: Task) -> Checked:
        budget.check(cost.nbytes, "Reading this body")
        budget.hold(task, cost.nbytes)
        return check(_json_object(body.read()))

    return await read(request, parse)


def split_rows(data: bytes, *names: str) -> tuple[bytes, dict[str, bytes]]:
    """The text of a JSON object without its named arrays, and the text of each of those."""
    members = _document(data).members()
    arrays = {name: members.pop(name).text for name in names if name in members}
    for name, text in arrays.items():
        if text != b"null" and not text.startswith(b"["):
            raise Refusal(f"{name} must be an array of rows.", field=name)
    others = b",".join(to_json(name) + b":" + value.text for name, value in members.items())
    return b"{%b}" % others, {name: text for name, text in arrays.items() if text != b"null"}


def admitted_object(request: Request, task: Task, text: bytes) -> dict[str, Any]:
    """The JSON object of a text, with its memory added to the task's reservation."""
    cost = ParsingCost()
    cost.add(text)
    engine_of(request).budget.hold(task, task.memory.size + cost.nbytes)
    return _json_object(text)


def _document(data: bytes) -> Json:
    """Strict JSON, which has no NaN, no infinity and no half of a surrogate pair."""
    return Json.of(data.removeprefix(BOM_UTF8).strip() or b"{}", strict=True)


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        value = _document(data).value()
    except InvalidData as error:
        raise Refusal(f"{str(error).removesuffix('.')}{_text_near(data, error)}.") from None
    if not isinstance(value, dict):
        raise Refusal('The body must be a JSON object, as in {"name": value}.')
    return _shallow(value)


def _text_near(data: bytes, error: InvalidData) -> str:
    """The text at the place that an error names, as a body is often one long line."""
    place = re.search(r"line (\d+) column (\d+)", str(error))
    if not place:
        return ""
    line, column = map(int, place.groups())
    lines = islice(BytesIO(_document(data).document), line - 1, None)
    near = next(lines, b"")[max(column - 30, 0) : column + 20]
    return f", near {near.decode(errors='replace')!r}"


def _shallow(value: dict[str, Any]) -> dict[str, Any]:
    """The object, unless it is nested deeper than `MAX_DEPTH`."""
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        members = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for group in members for child in group if isinstance(child, dict | list)]
        if not level:
            return value
    raise Refusal(f"The body is nested more than {MAX_DEPTH} levels deep.")
