"""Rows that are fetched when they are read."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import httpx

from densigraph_client.answers import Row
from densigraph_client.errors import ShortStream
from densigraph_client.resource import ARROW, Resource

if TYPE_CHECKING:
    import pandas
    import pyarrow


class Stream:
    """Each reading makes the call anew. One that ends early raises `ShortStream`."""

    def __init__(self, resource: Resource, method: str, **request: Any) -> None:
        self._open: Callable[..., AbstractContextManager[httpx.Response]]
        self._open = partial(resource.open, method, **request)
        self.notice_codes: list[str] = []
        """The codes of a run's notices, once reading has begun. `stats` gives their text."""

    def __iter__(self) -> Iterator[Row]:
        """The rows as they arrive, in bounded memory. Leaving the loop hangs up."""
        count, rest = 0, b""
        with self._response("application/x-ndjson") as response:
            for piece in response.iter_bytes():
                lines, _, rest = (rest + piece).rpartition(b"\n")
                rows = json.loads(b"[%b]" % lines.replace(b"\n", b","))
                count += len(rows)
                yield from rows
        _check_count(count, response)

    def to_arrow(self) -> "pyarrow.Table":
        """All the rows, with no Python object for each. This needs pyarrow."""
        import pyarrow

        with self._response(ARROW) as response:
            content = response.read()
        try:
            table = pyarrow.ipc.open_stream(content).read_all()
        except (pyarrow.ArrowInvalid, OSError) as error:
            raise ShortStream(f"The stream broke off: {error}") from error
        _check_count(table.num_rows, response)
        return table

    def to_pandas(self) -> "pandas.DataFrame":
        """All the rows as a data frame. This needs pandas and pyarrow."""
        return self.to_arrow().to_pandas()

    @contextmanager
    def _response(self, media_type: str) -> Iterator[httpx.Response]:
        with self._open(headers={"Accept": media_type}) as response:
            if "x-row-count" not in response.headers:
                raise TypeError("This answer has no rows: only run and stream modes give them.")
            self.notice_codes = response.headers.get_list("x-notices", split_commas=True)
            try:
                yield response
            except httpx.TransportError as error:
                raise ShortStream(f"The stream broke off: {error!r}") from error


def _check_count(count: int, response: httpx.Response) -> None:
    promised = int(response.headers["x-row-count"])
    if count != promised:
        raise ShortStream(f"The stream ended after {count:,} of its {promised:,} rows.")
