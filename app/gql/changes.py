"""INSERT, SET, REMOVE and DELETE, each applied to all of a frame's rows at once."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.gql import syntax
from densigraph.app.gql.errors import QueryError
from densigraph.app.gql.expressions import Compiler
from densigraph.app.gql.frame import Frame, Positions, Variable
from densigraph.app.gql.insertion import check_names, insert, label_names, storable
from densigraph.app.gql.values import EDGE, NODE

COUNTS = (
    "nodesCreated",
    "edgesCreated",
    "propertiesSet",
    "labelsChanged",
    "nodesDeleted",
    "edgesDeleted",
)


class Changes:
    """The changes of one statement. Deleting renumbers rows, so it waits until `finish`."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.transaction = frame, frame.transaction
        self.counts: Counter[str] = Counter()
        self.doomed: dict[pa.DataType, list[Positions]] = defaultdict(list)
        self.undetached: list[tuple[Positions, int]] = []

    def apply(self, clause: syntax.Insert | syntax.Set | syntax.Delete) -> None:
        if isinstance(clause, syntax.Insert):
            nodes, edges = insert(self.frame, clause)
            self.counts.update(nodesCreated=nodes, edgesCreated=edges)
        elif isinstance(clause, syntax.Set):
            self._set(clause)
        else:
            self._delete(clause)

    def _set(self, clause: syntax.Set) -> None:
        """Every value is computed before any is stored."""
        compiler, values = Compiler(self.frame), []
        for change in clause.changes:
            compiler.element(change.variable)
            if isinstance(change, syntax.SetProperties):
                check_names(change.values)
                values += [storable(compiler, value) for value in change.values.values()]
        arrays = iter(self.frame.settle(values))
        for change in clause.changes:
            self.frame.task.workers.checkpoint(0.0)
            element = self.frame.variable(change.variable)
            if isinstance(change, syntax.SetLabels):
                self._set_labels(element, change)
            else:
                columns = {name: next(arrays) for name in change.values}
                self._set_properties(element, columns, change.replace)

    def _set_properties(self, element: Variable, columns: dict[str, Any], replace: bool) -> None:
        """Where several rows set one element, the last of them wins."""
        rows, from_end = np.unique(element.settled[::-1], return_index=True)
        columns = {name: array.take(len(array) - 1 - from_end) for name, array in columns.items()}
        self.counts["propertiesSet"] += len(rows) * len(columns)
        if replace:
            snapshot = self.transaction.snapshot
            held = snapshot.node_types if element.type == NODE else snapshot.edge_types
            columns = {name: pa.nulls(len(rows)) for name in held} | columns
        if element.type == NODE:
            self.transaction.set_node_properties(rows, columns)
        else:
            self.transaction.set_edge_properties(rows, columns)

    def _set_labels(self, element: Variable, change: syntax.SetLabels) -> None:
        if element.type == EDGE:
            message = "An edge keeps its label. Delete it, and insert another."
            raise QueryError(message, change.variable.start_pos)
        for label in label_names(change.labels):
            snapshot, rows = self.transaction.snapshot, np.unique(element.settled)
            rows = rows[snapshot.nodes_labelled([label])[rows] != change.present]
            held = snapshot.nodes["_labels"].take(rows).combine_chunks()
            self.transaction.set_node_labels(rows, _relabelled(held, label, change.present))
            self.counts["labelsChanged"] += len(rows)

    def _delete(self, clause: syntax.Delete) -> None:
        self.frame.settle()
        for name in clause.variables:
            element = Compiler(self.frame).element(name)
            self.doomed[element.type].append(element.settled)
            if element.type == NODE and not clause.detach:
                self.undetached.append((element.settled, name.start_pos))

    def finish(self) -> pa.Table:
        """Delete what was marked, and count all that the statement changed."""
        if self.doomed:
            before = self.transaction.snapshot
            if edges := self.doomed[EDGE]:
                self.transaction.delete_edges(np.unique(np.concatenate(edges)))
            for rows, at in self.undetached:
                self._check_detached(rows, at)
            if nodes := self.doomed[NODE]:
                self.transaction.delete_nodes(np.unique(np.concatenate(nodes)))
            after = self.transaction.snapshot
            self.counts["nodesDeleted"] = before.node_count - after.node_count
            self.counts["edgesDeleted"] = before.edge_count - after.edge_count
        return pa.table({name: [self.counts[name]] for name in COUNTS})

    def _check_detached(self, rows: Positions, at: int) -> None:
        snapshot = self.transaction.snapshot
        linked = np.zeros(snapshot.node_count, bool)
        for ends in snapshot.edge_ends:
            linked[ends] = True
        if len(held := rows[linked[rows]]):
            node = snapshot.node_ids[int(held[0])].as_py()
            raise QueryError(f"Node {node!r} has edges. DETACH DELETE removes them too.", at)


def _relabelled(held: pa.Array, label: str, present: bool) -> pa.Array:
    """Each list with `label` added at its end, or taken out. Every one lacks it, or has it once."""
    lengths, labels = pc.list_value_length(held).fill_null(0).to_numpy(), held.flatten()
    if present:
        order = np.insert(np.arange(len(labels)), np.cumsum(lengths), len(labels))
        labels = pa.concat_arrays([labels, pa.array([label])]).take(order)
    else:
        labels = labels.filter(pc.not_equal(labels, label))
    offsets = np.concatenate([[0], np.cumsum(lengths + (1 if present else -1))])
    return pa.ListArray.from_arrays(offsets, labels)
