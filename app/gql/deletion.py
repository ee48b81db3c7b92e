"""DELETE. Deleting renumbers rows, so it waits until the statement's result is made."""

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import syntax, values
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.rows import Rows
from densigraph.app.expressions.values import EDGE, NODE, NULL, PATH, Indices, describe
from densigraph.app.gql.run import Run
from densigraph.graph_store.snapshot import Snapshot


class Deletions:
    """The nodes and edges that a statement has marked."""

    def __init__(self) -> None:
        self.marked: dict[pa.DataType, list[Indices]] = {NODE: [], EDGE: []}
        self.undetached: list[tuple[Indices, int]] = []

    def mark(self, run: Run, clause: syntax.Delete, rows: Rows) -> None:
        for target in clause.targets:
            self._mark(run.value(target, rows), clause.detach, target.start_pos)

    def _mark(self, array: pa.Array, detach: bool, at: int) -> None:
        if array.type == PATH or values.is_list(array.type):
            for part in array.flatten() if array.type == PATH else [array.flatten()]:
                self._mark(part, detach, at)
        elif array.type in (NODE, EDGE):
            rows = np.unique(np.asarray(array.drop_null()))
            self.marked[array.type].append(rows)
            if array.type == NODE and not detach:
                self.undetached.append((rows, at))
        elif array.type != NULL:
            raise QueryError(
                f"DELETE takes nodes, edges and paths, not {describe(array.type)}.", at
            )

    def carry_out(self, run: Run) -> None:
        if not any(self.marked.values()):
            return
        transaction = run.transaction
        before = transaction.snapshot
        if edges := self.marked[EDGE]:
            run.reserve_merges(sum(map(len, edges)), ["_from"])
            transaction.delete_edges(np.concatenate(edges))
        for rows, at in self.undetached:
            _check_detached(transaction.snapshot, rows, at)
        if nodes := self.marked[NODE]:
            run.reserve_merges(sum(map(len, nodes)), ["_id"])
            transaction.delete_nodes(np.concatenate(nodes))
        run.counts["nodesDeleted"] = before.node_count - transaction.snapshot.node_count
        run.counts["edgesDeleted"] = before.edge_count - transaction.snapshot.edge_count


def _check_detached(snapshot: Snapshot, rows: Indices, at: int) -> None:
    """Refuse to delete a node that still has edges."""
    linked = np.zeros(snapshot.node_count, np.bool_)
    for ends in snapshot.edge_ends:
        linked[ends] = True
    if len(held := rows[linked[rows]]):
        node = snapshot.node_ids[int(held[0])].as_py()
        raise QueryError(f"Node {node!r} has edges. DETACH DELETE removes them too.", at)
