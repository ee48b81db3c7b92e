"""Which nodes and edges are in a run. Every procedure chooses them here."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Mask, Rows
from densigraph.algorithms.graphs.adjacency import degrees
from densigraph.algorithms.hierarchy.numbering import look_up
from densigraph.algorithms.workers import Workers
from densigraph.app.expressions.condition import Condition
from densigraph.app.expressions.syntax import Expression
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.schema.validation import unknown
from densigraph.app.spaces.config import DistanceConfig, NodesConfig, listed
from densigraph.app.spaces.excerpt import Excerpt
from densigraph.app.spaces.names import labelled, some_nodes
from densigraph.app.spaces.once import once
from densigraph.graph_store.snapshot import Snapshot

_CHUNK = 1 << 15


class Subgraph(NamedTuple):
    """The chosen nodes, numbered from 0, and the chosen edges among them."""

    rows: Rows
    """The snapshot's row of each node: those to cluster, then the via nodes, each in id order."""
    size: int
    """How many are to be clustered."""
    source: Rows
    target: Rows
    edges: Mask
    """Which of the snapshot's edges these are."""
    hubs: Rows
    """The nodes whose edges were left out for `maxDegree`."""
    notices: list[Notice]


def chosen_count(config: NodesConfig, snapshot: Snapshot) -> int:
    """At least the number of nodes to cluster."""
    chosen = _chosen(config, snapshot)
    return snapshot.node_count if chosen is None else int(np.count_nonzero(chosen))


def chosen_rows(config: NodesConfig, snapshot: Snapshot) -> Rows:
    """The snapshot's rows of the nodes to cluster, in id order."""
    chosen = _chosen(config, snapshot)
    return snapshot.id_order if chosen is None else _in_id_order(snapshot, [chosen], Workers())


def subgraph_of(config: DistanceConfig, snapshot: Snapshot, workers: Workers) -> Subgraph:
    """The nodes and edges that paths may use."""
    source, target = (np.require(end, np.int32, ["C", "W"]) for end in snapshot.edge_ends)
    used = np.ones(len(source), np.bool_)
    if isinstance(snapshot, Excerpt):
        rows, size = snapshot.id_order, snapshot.size
    else:
        rows, size = _with_via_nodes(config, snapshot, workers)
        place = places_in(rows, snapshot.node_count, workers)
        source, target = look_up(place, source, workers), look_up(place, target, workers)
        if len(rows) < snapshot.node_count:
            used = (source >= 0) & (target >= 0)
        used = _chosen_edges(config, snapshot, used)
    if config.via and config.where:
        rows, source, target, used = _without_unreached(rows, size, source, target, used)
    notices, hubs = [], np.empty(0, np.int32)
    if config.max_degree:
        degree = degrees(len(rows), source[used], target[used])
        hub = degree > _degree_caps(config, snapshot, rows, size)
        if hub.any():
            used &= ~(hub[source] | hub[target])
            hubs = np.flatnonzero(hub).astype(np.int32)
            notices.append(_hubs_notice(snapshot, rows[hubs]))
    if not used.all():
        source, target = source[used], target[used]
    return Subgraph(rows, size, source, target, used, hubs, notices)


def subgraph_state(config: DistanceConfig, snapshot: Snapshot) -> Hashable:
    """Equal for two snapshots only if the config finds the same nodes, edges and values in both."""
    node_test, edge_test = config.node_test, config.edge_test
    if reads_clock(config):
        return object()
    if any(test.reads_any_property for test in _tests(config)):
        names = sorted(snapshot.node_columns), sorted(snapshot.edge_columns)
        return repr(names), snapshot.fingerprint(*names)
    node_properties = [*sorted(config.reads), *sorted(node_test.properties if node_test else ())]
    edge_properties = [*listed(config.weight), *sorted(edge_test.properties if edge_test else ())]
    return snapshot.fingerprint(node_properties, edge_properties)


def reads_clock(config: NodesConfig) -> bool:
    """Whether its filters may let other things through the next time, on the same snapshot."""
    return any(test.reads_clock for test in _tests(config))


def filter_notices(config: NodesConfig, snapshot: Snapshot) -> list[Notice]:
    """One for each filter that reads a property which nothing has, as a slip of the pen would."""
    messages = (_unknown_property(test, snapshot) for test in _tests(config) if snapshot.node_count)
    return [Notice(code="unknownProperty", message=message) for message in messages if message]


def via_components(count: int, source: Rows, target: Rows) -> Rows:
    """A number for each of `count` via nodes, shared by those that their own edges connect."""
    if not len(source):
        return np.arange(count, dtype=np.int32)
    from densigraph.algorithms.hierarchy.cut import components  # scipy is slow to load

    return components(count, source, target)


def _tests(config: NodesConfig) -> list[Condition]:
    edge_test = config.edge_test if isinstance(config, DistanceConfig) else None
    return [test for test in (config.node_test, edge_test) if test]


def _chosen_edges(config: DistanceConfig, snapshot: Snapshot, among: Mask) -> Mask:
    if config.edge_labels:
        among &= labelled(snapshot, listed(config.edge_labels), "edgeLabels")
    if test := config.edge_test:
        return _passing(test, snapshot, None if among.all() else among)
    return among


def _without_unreached(
    rows: Rows, size: int, source: Rows, target: Rows, used: Mask
) -> tuple[Rows, Rows, Rows, Mask]:
    """The same without the via nodes that serve only the nodes which `where` left out."""
    low, high = np.minimum(source, target)[used] - size, np.maximum(source, target)[used] - size
    component = via_components(len(rows) - size, low[low >= 0], high[low >= 0])
    is_touched = np.zeros(len(component), np.bool_)
    is_touched[component[high[(low < 0) & (high >= 0)]]] = True
    kept = np.append(np.ones(size, np.bool_), is_touched[component])
    place = np.full(len(rows) + 1, -1, np.int32)  # the last entry maps -1 to -1
    place[:-1][kept] = np.arange(np.count_nonzero(kept))
    source = look_up(place, source)
    return rows[kept], source, look_up(place, target), used & (source >= 0)


def _chosen(config: NodesConfig, snapshot: Snapshot, crossed: Mask | None = None) -> Mask | None:
    """Which nodes to cluster; None for all. With no labels, those that are not just `crossed`."""
    if isinstance(snapshot, Excerpt):
        return np.arange(snapshot.node_count) < snapshot.size
    chosen = None if crossed is None else ~crossed
    if config.node_labels:
        chosen = labelled(snapshot, listed(config.node_labels), "nodeLabels")
    if test := config.node_test:
        return _passing(test, snapshot, chosen)
    return chosen


def _passing(test: Condition, snapshot: Snapshot, among: Mask | None) -> Mask:
    """Which of `among` pass. If none does for want of a property, that is refused."""
    rows = None if among is None else np.flatnonzero(among)
    key = snapshot, test, None if among is None else np.packbits(among).tobytes()
    outcome = once(key, lambda: test.mask(snapshot, rows))
    if among is None:
        passing = outcome.copy()
    else:
        passing = among.copy()
        passing[rows] = outcome
    if len(passing) and not passing.any() and (message := _unknown_property(test, snapshot)):
        raise Refusal(message, field=test.field)
    return passing


def _unknown_property(test: Condition, snapshot: Snapshot) -> str | None:
    """What to say if the test reads a property that none of its nodes, or of its edges, has."""
    own, others, hint = snapshot.node_types, snapshot.edge_types, " Edges have it: use edgeWhere."
    if test.variable == "e":
        own, others, hint = others, own, " Nodes have it: use where."
    if not (absent := test.properties.difference(own)):
        return None
    name = min(absent)
    return f"{test.field}: {unknown('property', name, own)}{hint if name in others else ''}"


def places_in(rows: Rows, count: int, workers: Workers) -> Rows:
    """For each of `count` rows, its place in `rows`, or -1."""
    place = np.empty(count, np.int32) if len(rows) == count else np.full(count, -1, np.int32)

    def fill(first: int, last: int) -> None:
        place[rows[first:last]] = np.arange(first, last, dtype=np.int32)

    workers.over(len(rows), _CHUNK, fill)
    return place


def _in_id_order(snapshot: Snapshot, masks: list[Mask], workers: Workers) -> Rows:
    """The rows of each mask in turn."""
    order = snapshot.id_order
    parts = np.split(order, range(_CHUNK, len(order), _CHUNK))
    tasks = list(product(masks, parts))
    return np.concatenate(workers.map(lambda task: task[1][task[0].take(task[1])], tasks))


def _with_via_nodes(
    config: DistanceConfig, snapshot: Snapshot, workers: Workers
) -> tuple[Rows, int]:
    """The rows of the nodes to cluster and then of those to cross; and how many to cluster."""
    if not config.via:
        rows = chosen_rows(config, snapshot)
        return rows, len(rows)
    crossed = labelled(snapshot, listed(config.via), "via")
    if config.node_labels:
        crossed &= ~labelled(snapshot, listed(config.node_labels), "nodeLabels")
    if snapshot.node_count and crossed.all():
        raise Refusal("via takes in every node, which leaves none to cluster.", field="via")
    chosen = _chosen(config, snapshot, crossed)
    assert chosen is not None
    if test := config.node_test:  # a via node that lacks what the test reads stays
        lenient = replace(test, expression=_unknown_where_missing(test.expression))
        outcome = lenient.evaluate(snapshot, np.flatnonzero(crossed))
        crossed[crossed] = np.asarray(outcome.fill_null(True))
    return _in_id_order(snapshot, [chosen, crossed], workers), int(np.count_nonzero(chosen))


def _unknown_where_missing(test: Expression) -> Expression:
    """The test, with `IS NULL` and `IS NOT NULL` null for a missing value, as comparisons are."""
    if test.operator == "IS NULL":
        return test.made("AND", test, test.literal(None))
    if test.operator in ("AND", "OR", "XOR", "NOT"):
        return replace(test, operands=tuple(map(_unknown_where_missing, test.operands)))
    return test


def _degree_caps(config: DistanceConfig, snapshot: Snapshot, rows: Rows, size: int) -> Rows:
    """The most neighbours that each node may have. Of several caps, the least holds."""
    no_cap = np.iinfo(np.int32).max
    caps = np.full(len(rows), no_cap, np.int32)
    if isinstance(config.max_degree, int):
        caps[size if config.via else 0 :] = min(config.max_degree, no_cap)
    elif config.max_degree:
        for label, cap in config.max_degree.items():
            capped = labelled(snapshot, (label,), "maxDegree")[rows]
            caps[capped] = np.minimum(caps[capped], min(cap, no_cap))
    return caps


def _hubs_notice(snapshot: Snapshot, hubs: Rows) -> Notice:
    message = f"Ignored the edges of {len(hubs):,} over maxDegree: {some_nodes(snapshot, hubs)}."
    return Notice(code="hubsIgnored", message=message)
