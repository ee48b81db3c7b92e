"""Answers that only something between the client and the server would give."""

import httpx
import pyarrow as pa
import pytest

from densigraph.graph_store.files.writers import write_table
from densigraph_client import Client, Problem, ShortStream

TABLE = pa.table({"_id": ["A", "B", "C"]})


def graph_answering(status, **response):
    transport = httpx.MockTransport(lambda request: httpx.Response(status, **response))
    return Client(transport=transport).graph("g")


@pytest.mark.parametrize("kept", [0, 12, 30])
def test_lines_that_end_cleanly_but_early_are_short(kept):
    content = b"".join(write_table(TABLE, "ndjson"))[:kept]
    with pytest.raises(ShortStream, match="of its 3 rows"):
        list(graph_answering(200, content=content, headers={"X-Row-Count": "3"}).nodes())


def test_arrow_that_ends_anywhere_before_its_last_row_is_short():
    content = b"".join(write_table(TABLE, "arrow"))
    for kept in range(len(content) - 8):
        graph = graph_answering(200, content=content[:kept], headers={"X-Row-Count": "3"})
        with pytest.raises(ShortStream):
            graph.nodes().to_arrow()


def test_rows_may_arrive_a_byte_at_a_time():
    pieces = (bytes([byte]) for byte in b"".join(write_table(TABLE, "ndjson")))
    graph = graph_answering(200, content=pieces, headers={"X-Row-Count": "3"})
    assert list(graph.nodes()) == TABLE.to_pylist()


def test_an_error_page_is_a_problem():
    with pytest.raises(Problem, match="502 Bad Gateway"):
        graph_answering(502, html="<h1>Sorry</h1>").describe()
