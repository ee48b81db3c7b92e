"""ORDER BY: a stable sort, which under a LIMIT holds only the rows that may be on the page."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import database, equality, syntax, values
from densigraph.app.expressions.rows import Rows, gathered
from densigraph.app.expressions.syntax import Sort
from densigraph.app.expressions.values import INTEGER, Indices
from densigraph.app.gql.run import OUTER_ROW, Batches, Run, integers, prefixed

_FEW_ROWS = 4096
"""Arrow sorts so many rows in less time than DuckDB takes to start."""


def sort_key(place: int) -> str:
    """The variable in which the rows to be sorted have the key at this place."""
    return syntax.hidden("key", place)


def sorted_rows(
    run: Run, sorts: tuple[Sort, ...], batches: Batches, skip: int, stop: int | None
) -> Rows:
    """The sorted rows from `skip` to `stop`. Rows that cannot be among them are let go early."""
    rows = next(batches)
    if OUTER_ROW in rows.columns:
        rows = gathered(prefixed(rows, batches), run.limits)
        rows = rows.take(_order(run, sorts, rows, None))
        owners = integers(rows, OUTER_ROW)
        places = np.arange(rows.size) - owners.searchsorted(owners)
        return rows.where((places >= skip) & (places < (rows.size if stop is None else stop)))
    while True:
        enough = np.inf if stop is None else 2 * stop + run.most_batch_rows // 2
        before = rows.size
        rows = gathered(prefixed(rows, _until(batches, enough)), run.limits)
        is_last = rows.size - before < enough
        rows = rows.take(_order(run, sorts, rows, stop)).compacted(run.limits)
        if is_last:
            return rows.slice(skip, rows.size)


def _until(batches: Batches, enough: float) -> Batches:
    for batch in batches:
        yield batch
        if (enough := enough - batch.size) <= 0:
            return


def _order(run: Run, sorts: tuple[Sort, ...], rows: Rows, limit: int | None) -> Indices:
    """The first `limit` rows in sorted order."""
    if rows.size < 2:
        return np.arange(rows.size)[:limit]
    names = [sort_key(place) for place in range(len(sorts))]
    ways = [(sort.descending, sort.nulls_first) for sort in sorts]
    if OUTER_ROW in rows.columns:
        names, ways = [OUTER_ROW, *names], [(False, False), *ways]
    arrays = [rows.array(name, run.limits) for name in names]
    if rows.size <= _FEW_ROWS and all(equality.is_hashable(array.type) for array in arrays):
        arrow_keys = [
            (place, "descending" if descending else "ascending", "at_start" if first else "at_end")
            for place, (descending, first) in enumerate(ways)
        ]
        order = pc.sort_indices(pa.record_batch(arrays, [""] * len(arrays)), arrow_keys)
        return values.numbers(order.view(INTEGER))[:limit]
    keys = [
        f"c{place} {'DESC' if descending else 'ASC'} NULLS {'FIRST' if first else 'LAST'}"
        for place, (descending, first) in enumerate(ways, 1)
    ]
    page = "" if limit is None else f"LIMIT {limit:d}"
    sql = f"SELECT c0 FROM t ORDER BY {', '.join(keys)}, c0 {page}"
    batch = [pa.array(np.arange(rows.size)), *arrays]
    return values.numbers(database.select(sql, [batch], [INTEGER], run.limits)[0])
