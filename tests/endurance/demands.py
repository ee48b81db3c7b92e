"""The graphs and the requests with which `test_pressure` crowds a server.

To cover a new feature, add a row to `DEMANDS`.
"""

import gzip
import io
import json
import socket
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import httpx
import numpy as np
import pyarrow as pa
from pyarrow import parquet

from densigraph.graph_store.files.writers import write_table
from tests.servers import answered

READ_KEY = {"Authorization": "Bearer reader"}
LATER = {"Prefer": "respond-async"}
GEOJSON = {"Accept": "application/geo+json"}
CSV = {"Content-Type": "text/csv"}
VECTOR_COUNT, VECTOR_LENGTH = 50_000, 384
CROSS_JOIN = "MATCH (a), (b) WHERE b.x < 50 RETURN a.x, b.x, count(*) AS n ORDER BY n LIMIT 1"
ENDLESS = "MATCH (a), (b), (c), (d) WHERE a.x + b.x + c.x + d.x < 0 RETURN count(*)"


def load_graphs(api):
    """Make the graphs that the demands name."""
    random = np.random.default_rng(0)

    def add(graph, kind, **columns):
        api.put(f"/v1/graphs/{graph}").raise_for_status()
        body = b"".join(write_table(pa.table(columns), "arrow"))
        answered(api.post(f"/v1/graphs/{graph}/{kind}?format=arrow", content=body))

    add("sparse", "nodes", _id=range(100_000))
    answered(api.patch("/v1/graphs/sparse/nodes/0", json={f"p{n}": n for n in range(3000)}))
    for start in range(0, VECTOR_COUNT, 10_000):
        numbers = random.random(10_000 * VECTOR_LENGTH, np.float32)
        vectors = pa.FixedSizeListArray.from_arrays(numbers, VECTOR_LENGTH)
        ids = range(start, start + 10_000)
        add("vectors", "nodes", _id=ids, _labels=[["a"], ["b"]] * 5000, v=vectors)
    add("crowd", "nodes", _id=range(2000), x=range(2000))
    group = np.arange(3000) % 3
    x, y = random.normal(size=(2, 3000)) + 8 * group
    add("points", "nodes", _id=range(3000), x=x, y=y, group=group)
    add("points", "edges", _from=range(2997), _to=range(3, 3000))
    fit = {"model": "m", "nodeProperty": ["x", "y"], "db": {"property": "fitted"}}
    answered(api.post("/v1/graphs/points/algo/hdbscan/write", json=fit))
    api.put("/v1/graphs/uploads").raise_for_status()


@cache
def empty_lists(count):
    return b'{"query": "RETURN 1", "parameters": {"p": [' + b"[]," * count + b"[]]}}"


@cache
def parquet_dictionary():
    """A few hundred bytes that stand for 250 MB of text."""
    text = pa.DictionaryArray.from_arrays(np.zeros(2500, np.int32), ["x" * 100_000])
    file = io.BytesIO()
    parquet.write_table(
        pa.table({"t": text}), file, compression="zstd", store_schema=False, write_statistics=False
    )
    return file.getvalue()


@cache
def gzip_members():
    """240 MB of text, whose last member states a size of two bytes."""
    return gzip.compress(b"1\n" * 2_000_000) * 60 + gzip.compress(b"1\n")


@cache
def many_keys():
    """24,000 rows that have one each of 4,000 keys."""
    return json.dumps([{f"a_key_with_a_name_{n % 4000}": n} for n in range(24_000)]).encode()


@cache
def vectors_as_json(count):
    return np.random.default_rng(1).random((count, 2)).round(6).tolist()


@cache
def new_points():
    return "".join(["x,y\n", *(f"{x},{y}\n" for x, y in vectors_as_json(20_000))]).encode()


@cache
def events():
    return "".join(["n,user,ip\n", *(f"{n},{n % 900},{n % 70}\n" for n in range(5000))]).encode()


@cache
def rows_in_the_body():
    nodes = [{"v": point} for point in vectors_as_json(20_000)]
    return json.dumps({"nodes": nodes, "nodeProperty": "v"}).encode()


def get(path, headers=None):
    return lambda api: api.get(f"/v1/graphs/{path}", headers=headers)


def post(path, body, headers=None):
    """`body` is a JSON value, or a function that makes the bytes."""
    if callable(body):
        return lambda api: api.post(f"/v1/graphs/{path}", content=body(), headers=headers)
    return lambda api: api.post(f"/v1/graphs/{path}", json=body, headers=headers)


def query(graph, text, headers=None, **parameters):
    return post(f"{graph}/query", {"query": text, "parameters": parameters}, headers)


def procedure(name, mode="run", **config):
    return post(f"points/algo/{name}/{mode}", {"nodeProperty": ["x", "y"]} | config)


def preview(name, content):
    return lambda api: api.post(
        "/v1/preview", files=[("files", (name, content()))], headers=READ_KEY
    )


def load_and_drop(name, content):
    """Make a graph of a file, and drop it if it was made."""

    def send(api):
        graph = f"/v1/graphs/loaded-{uuid.uuid4().hex}"
        response = api.post(f"{graph}/load", files=[("files", (name, content()))])
        if response.status_code == 201:
            api.delete(graph).raise_for_status()
        return response

    return send


def read_slowly(path):
    """Take the start of an answer, pause, and hang up."""

    def send(api):
        with api.stream("GET", f"/v1/graphs/{path}", headers=READ_KEY) as response:
            chunks = response.iter_raw()
            next(chunks)
            time.sleep(1)
        return httpx.Response(response.status_code)

    return send


def give_up(path):
    """Hang up on an answer that takes long to begin."""

    def send(api):
        try:
            return api.get(f"/v1/graphs/{path}", headers=READ_KEY, timeout=1)
        except httpx.TimeoutException:
            return httpx.Response(499)

    return send


def start_and_cancel(api):
    response = query("crowd", ENDLESS, READ_KEY | LATER)(api)
    if response.status_code != 202:
        return response
    time.sleep(0.2)
    return query("crowd", f"STOP '{response.json()['task_id']}'")(api)


def fetch_later(api):
    response = api.post("/v1/graphs/points/algo/hdbscan/run", headers=LATER)
    if response.status_code != 202:
        return response
    task = response.headers["location"]
    while (response := api.get(f"{task}/result")).status_code == 409:
        time.sleep(0.1)
    api.delete(task)
    return response


def send_half_a_header(api):
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as connection:
        connection.sendall(b"GET /v1/graphs HTTP/1.1\r\nHost: local")
        time.sleep(0.5)
    return api.get("/v1/graphs")


@dataclass(frozen=True)
class Demand:
    """A request, and the statuses that it may get besides 429."""

    send: Callable[[httpx.Client], httpx.Response]
    statuses: tuple[int, ...] = (200,)
    at_once: int = 0
    """If not 0, so many are also sent together, with nothing else."""


def long_id_insert(api):
    text = "MATCH (a), (b) WHERE b.x < 10 INSERT (a)-[:r]->(:hub {_id: $id})"
    return query("crowd", text, id="x" * 200_000)(api)


DEMANDS = {
    "one id of a sparse graph": Demand(
        get("sparse/nodes?limit=1&column=_id", READ_KEY), at_once=20
    ),
    "one row of a sparse graph": Demand(get("sparse/nodes?limit=1", READ_KEY), at_once=4),
    "one node of a sparse graph": Demand(query("sparse", "MATCH (n) RETURN n LIMIT 1"), at_once=4),
    "a filtered page of vectors": Demand(get("vectors/nodes?label=a&limit=1"), at_once=20),
    "a slow reader of JSON": Demand(read_slowly("vectors/nodes?label=a&limit=-1"), at_once=20),
    "a slow reader of Arrow": Demand(read_slowly("vectors/nodes?label=b&format=arrow"), at_once=20),
    "a slow export": Demand(read_slowly("vectors/export?format=node-link")),
    "an export of a sparse graph": Demand(read_slowly("sparse/export?format=gml"), (200, 413)),
    "a vast spreadsheet": Demand(give_up("sparse/nodes?format=xlsx"), (499,), at_once=8),
    "a cross join": Demand(query("crowd", CROSS_JOIN, READ_KEY), at_once=60),
    "the start of a cross join": Demand(query("sparse", "MATCH (a), (b) RETURN a, b LIMIT 3")),
    "30 MB of empty lists": Demand(
        post("crowd/query", lambda: empty_lists(10_000_000), READ_KEY), (413,), at_once=4
    ),
    "1 MB of empty lists": Demand(post("crowd/query", lambda: empty_lists(300_000)), (200, 422)),
    "a Parquet dictionary": Demand(
        post("uploads/nodes?format=parquet", parquet_dictionary), (413,), at_once=12
    ),
    "gzip members": Demand(post("uploads/nodes?format=csv", gzip_members), (413,), at_once=12),
    "JSON with many keys": Demand(post("uploads/nodes", many_keys), (413,), at_once=4),
    "edges to a long id": Demand(long_id_insert, (413, 422), at_once=2),
    "a task that is stopped": Demand(start_and_cancel),
    "a result that is fetched later": Demand(fetch_later),
    "half a header": Demand(send_half_a_header),
    "a negative power of 0": Demand(query("crowd", "RETURN power(0, -1)"), (200, 422)),
    "a description": Demand(get("sparse")),
    "a suggested distance": Demand(get("vectors/distance")),
    "a distance among many properties": Demand(get("sparse/distance", READ_KEY)),
    "hdbscan": Demand(procedure("hdbscan", "stream", minClusterSize=20)),
    "labels that are written": Demand(procedure("dbscan", "write", eps=1, db={"property": "c"})),
    "auto": Demand(post("points/algo/auto/stats", {})),
    "embed": Demand(procedure("hdbscan", "stats", embed=True, minClusterSize="auto")),
    "levels": Demand(procedure("levels")),
    "outlines": Demand(procedure("outline")),
    "subclu": Demand(procedure("subclu", "stats", eps=0.3, minPts=10)),
    "a summary": Demand(procedure("clusterSummary")),
    "a layout of long vectors": Demand(post("vectors/algo/layout/estimate", {"nodeProperty": "v"})),
    "events": Demand(post("uploads/events?format=csv&entities=user:User,ip:IP&key=n", events)),
    "a filtered run": Demand(procedure("dbscan", eps=1, where="n.x > 0", nodeWeight="group")),
    "a refit": Demand(post("points/algo/hdbscan/write", {"model": "m"})),
    "a model's changes": Demand(post("points/algo/changes/run", {"model": "m"})),
    "an explanation": Demand(post("points/algo/explain/run", {"model": "m", "nodeId": "1"})),
    "the changes of the last refit": Demand(get("points/models/m/changes", READ_KEY)),
    "a prediction by a model": Demand(
        post("points/algo/predict/run", {"model": "m", "nodes": [{"x": 1, "y": 1}]}, READ_KEY)
    ),
    "the models": Demand(get("points/models", READ_KEY)),
    "predictions for a table": Demand(post("points/models/m/predict", new_points, CSV)),
    "groups": Demand(procedure("hdbscan", "stats", partitionBy="group")),
    "a preview": Demand(preview("points.csv", new_points)),
    "a preview of gzip members": Demand(preview("many.csv.gz", gzip_members), (413,)),
    "a load": Demand(load_and_drop("points.csv", new_points), (201,)),
    "a load of gzip members": Demand(load_and_drop("many.csv.gz", gzip_members), (413,)),
    "labelled nodes": Demand(post("points/labelled/hdbscan", {"nodeProperty": ["x", "y"]})),
    "a map": Demand(post("points/algo/outline/stream", {"nodeProperty": ["x", "y"]}, GEOJSON)),
    "a path": Demand(query("points", "MATCH ({_id: '0'})-[]->{1,50}(b) RETURN count(b)")),
    "a shortest path": Demand(
        query("points", "MATCH p = ANY SHORTEST ({_id: '0'})-[]->+({_id: '900'}) RETURN length(p)")
    ),
    "a run on rows in the body": Demand(
        lambda api: api.post("/v1/algo/hdbscan/stats", content=rows_in_the_body())
    ),
    "predictions": Demand(procedure("predict", points=vectors_as_json(20_000))),
}
