"""Scoring the nodes of a graph by their edges to those of the fit."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.models.new_rows import NewEdges
from densigraph.app.expressions.condition import parse_condition
from densigraph.app.models.ids import places_of
from densigraph.app.models.loaded import LoadedModel, Part
from densigraph.app.models.scoring import NO_GROUP, Given, Scorer, Scores
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.config import listed
from densigraph.app.spaces.names import as_floats
from densigraph.app.spaces.weights import check_weights
from densigraph.graph_store.batch import FROM, LABEL, TO, edge_ends, single_labels
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_NO_EDGES = (
    "predict reads the edges that it is given, not those stored in the graph. No edge that the "
    "model follows joins {} of the nodes to the fit"
)


class _Ends(NamedTuple):
    """The distinct ids that a call names, and what the model knows of each."""

    ids: pa.Array
    place: Longs
    """Among the model's nodes, or -1."""
    via_place: Longs


def score_nodes(scorer: Scorer, nodes: Given | None, edges: Given | None) -> Scores:
    """A row for each of `nodes`, or if there are none, for each node that the edges ask about.

    A node of the fit that is given edges is scored by those alone, as a new one is.
    """
    model = scorer.model
    edges = edges or Given(pa.table({}), "edges")
    named = pa.array([], pa.string()) if nodes is None or not nodes.count else nodes.ids()
    if named is None or named.null_count:
        raise Refusal("The model follows edges, so each row of nodes needs an _id.", field="nodes")
    ids = edge_ends(dict(edges.columns)).cast(pa.string()) if edges.count else named[:0]
    numbered = pc.dictionary_encode(pa.concat_arrays([ids, named]))
    distinct, numbers = numbered.dictionary, np.asarray(numbered.indices)
    ends = _Ends(distinct, model.places(distinct), places_of(model.via_ids, distinct))
    source, target, asked = np.split(numbers, [edges.count, 2 * edges.count])
    if nodes is None:
        asked = _asked_about(ends, source, target, has_via=bool(model.settings.get("via")))
    subjects, subject_of_row = np.unique(asked, return_inverse=True)
    scores = Scores.all_noise(len(subjects), distinct.take(subjects))
    places = ends.place[subjects]
    is_new = (places < 0) | _have_own_edges(ends, subjects, source, target)
    scorer.score_fitted(scores, np.flatnonzero(~is_new), places)
    message = "Scored {} of the fit's nodes by the given edges alone, without those in the fit"
    scores.notify("scoredAnew", np.flatnonzero(is_new & (places >= 0)), message)

    if len(new := np.flatnonzero(is_new)):
        subject_of_end = np.full(len(distinct), -1)
        subject_of_end[subjects[new]] = new
        used = np.flatnonzero(_are_followed(model, edges) & (source != target))
        edge, far_end = np.tile(used, 2), np.append(target[used], source[used])
        subject = subject_of_end[np.append(source[used], target[used])]
        links = _Links(subject, far_end, edge).only(subject >= 0)
        if model.partition_by:
            parts = _parts(scorer, nodes, edges, links, subject_of_row, places)
            scores.notify("unknownGroup", new[parts[new] < 0], NO_GROUP)
        else:
            parts = np.zeros(len(subjects), np.int32)
        weight = _weights(model.settings, edges, used)
        alone = _score_new(scorer, scores, new, parts, ends, links, weight)
        scores.notify("noEdges", alone, _NO_EDGES)
    return scores.take(subject_of_row)


class _Links(NamedTuple):
    """An entry for each edge of each new node."""

    subject: Longs
    far_end: Rows
    edge: Longs

    def only(self, kept: Any) -> "_Links":
        return _Links(self.subject[kept], self.far_end[kept], self.edge[kept])


def _asked_about(ends: _Ends, source: Rows, target: Rows, *, has_via: bool) -> Rows:
    """The nodes to score, in the order in which the edges name them.

    With via nodes that is each edge's source, or its target if the source is a via node. Without,
    it is each end that is not in the fit, and the source of an edge that has no such end.
    """
    if has_via:
        named = np.where(ends.via_place[source] < 0, source, target)
        named = named[ends.via_place[named] < 0]
    else:
        is_new = ends.place < 0
        is_asked = np.column_stack([is_new[source] | ~is_new[target], is_new[target]])
        named = np.column_stack([source, target])[is_asked]
    return named[np.sort(np.unique(named, return_index=True)[1])]


def _have_own_edges(ends: _Ends, subjects: Rows, source: Rows, target: Rows) -> Mask:
    """Which subjects have an edge, other than one that is there to place a new subject."""
    is_new_subject, has_edge = np.zeros((2, len(ends.ids)), np.bool_)
    is_new_subject[subjects] = ends.place[subjects] < 0
    own = ~(is_new_subject[source] | is_new_subject[target])
    has_edge[source[own]] = has_edge[target[own]] = True
    return np.asarray(has_edge[subjects])


def _are_followed(model: LoadedModel, edges: Given) -> Mask:
    """Which edges the fit would use. One that lacks what `edgeLabels` or `edgeWhere` reads is."""
    settings, followed = model.settings, np.ones(edges.count, np.bool_)
    if settings.get("edgeLabels") and LABEL in edges.columns:
        labels = single_labels(LABEL, edges.columns[LABEL])
        is_listed = pc.is_in(labels, pa.array(listed(settings["edgeLabels"])))
        followed &= np.asarray(pc.or_(is_listed, labels.is_null()))
    if text := settings.get("edgeWhere"):
        test = parse_condition(text, "e", "edgeWhere")
        if read := test.properties.intersection(edges.columns):
            kept = [name for name in edges.columns if name in (FROM, TO, LABEL, *read)]
            columns = {name: edges.columns[name] for name in kept}
            for name in read.intersection(model.saved.description.get("edgeTimes", ())):
                columns[name] = edges.times(name, "which the model's edgeWhere reads")
            transaction = Transaction(Snapshot.empty())
            transaction.add_edges(pa.table(columns))
            try:
                followed &= np.asarray(test.evaluate(transaction.snapshot).fill_null(True))
            except Refusal as error:
                message = f"The model follows the edges where {text}, and cannot test these."
                raise Refusal(f"{message} {error}", field="edges") from None
    return followed


def _weights(settings: dict[str, Any], edges: Given, used: Longs) -> Floats | None:
    if (name := settings.get("weight")) is None:
        return None
    weight = as_floats(edges.values(name, "which is the model's weight"), name, "edges")
    check_weights(weight[used], name, "weight", lambda at: f"edges[{used[at]}]")
    return weight


def _parts(
    scorer: Scorer,
    nodes: Given | None,
    edges: Given,
    links: _Links,
    subject_of_row: Longs,
    places: Longs,
) -> Rows:
    """Each node's part, by the group's values in its row of `nodes`, or else on its edges.

    A node of the fit that is given no such values stays in its part.
    """
    model, is_fitted = scorer.model, places >= 0
    parts = np.full(len(places), -1, np.int32)
    parts[is_fitted] = model.parts_of_nodes(places[is_fitted])
    if nodes is None:
        given, subject, row = edges, links.subject, links.edge
    else:
        given, subject, row = nodes, subject_of_row, np.arange(nodes.count)
    has_values = np.zeros(given.count, np.bool_)
    for name in given.columns.keys() & model.partition_by:
        has_values |= np.asarray(given.columns[name].is_valid())
    if (is_routed := has_values[row] | ~is_fitted[subject]).any():
        parts[subject[is_routed]] = scorer.parts_by_group(given)[row[is_routed]]
    return parts


def _score_new(
    scorer: Scorer,
    scores: Scores,
    new: Longs,
    parts: Rows,
    ends: _Ends,
    links: _Links,
    weight: Floats | None,
) -> Longs:
    """Score the `new` subjects. Returns those that no edge joins to their part."""
    links = links.only(~_are_hubs(scorer.model.settings, links, len(parts))[links.subject])
    links = links.only(np.argsort(parts[links.subject], kind="stable"))
    part_of_link, is_linked = parts[links.subject], np.zeros(len(parts), np.bool_)
    for part, some in scorer.by_part(parts, new):
        own = links.only(slice(*part_of_link.searchsorted([parts[some[0]], parts[some[0]] + 1])))
        known = _known_nodes(part, ends, own.far_end)
        own, known = own.only(known >= 0), known[known >= 0]
        is_linked[own.subject] = True
        own_weight = None if weight is None else weight[own.edge]
        given = NewEdges(len(some), some.searchsorted(own.subject), known, own_weight)
        found = part.predictor.predict(given, scorer.workers, assign_noise=scorer.assign_noise)
        scores.put(some, part, found)
    return new[~is_linked[new] & (parts[new] >= 0)]


def _known_nodes(part: Part, ends: _Ends, far_end: Rows) -> Rows:
    """Each end's node in the part's graph; -1 for an unknown one, and for a hub."""
    rows, via = part.rows_at(ends.place[far_end]), part.via_nodes_at(ends.via_place[far_end])
    known = np.maximum(rows, via)
    return np.where(part.are_hubs(known), np.int32(-1), known)


def _are_hubs(settings: dict[str, Any], links: _Links, count: int) -> Mask:
    """Which new nodes are over the `maxDegree` of the nodes that were clustered."""
    cap, via = settings.get("maxDegree"), listed(settings.get("via"))
    if isinstance(cap, dict):
        cap = min((most for label, most in cap.items() if label not in via), default=None)
    elif via:
        cap = None
    if cap is None:
        return np.zeros(count, np.bool_)
    distinct = np.unique(links.subject << 32 | links.far_end)
    return np.bincount(distinct >> 32, minlength=count) > int(cap)
