"""SET and REMOVE, each applied to all the rows at once.

Every value is computed from the graph as it was before the clause, with one exception. Where the
clause sets `n.x` and also reads `n.x`, a row sees what earlier rows set there, so that
`SET n.total = n.total + e.amount` adds every row's amount.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import elements, syntax, values
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.rows import Rows
from densigraph.app.expressions.syntax import Expression, SetLabels, SetProperties
from densigraph.app.expressions.values import EDGE, FLOAT, INTEGER, NODE, NULL, Indices
from densigraph.app.gql.insertion import RESERVED, check_names, label_names, storable
from densigraph.app.gql.kernels import number_rounds
from densigraph.app.gql.run import Run, integers

MAX_ROUNDS = 10_000


class Assignment(NamedTuple):
    """Properties for the node or edge that a variable holds."""

    target: str
    type: pa.DataType
    values: dict[str, Expression]
    map: Expression | None
    """A map that is computed, and whose keys are therefore not yet known."""
    replace: bool


Slot = tuple[str, str]
"""A variable and the name of one of its properties."""


def update(run: Run, clause: syntax.Set, rows: Rows) -> None:
    labellings = [change for change in clause.changes if isinstance(change, SetLabels)]
    assignments = [
        _assignment(run, change, rows)
        for change in clause.changes
        if isinstance(change, SetProperties)
    ]
    slots = {(each.target, name) for each in assignments for name in each.values}
    every_value = [value for each in assignments for value in each.values.values()]
    running = {slot for value in every_value for slot in _slots_read(value) if slot in slots}
    if running and rows.size > 1:
        _assign_in_turn(run, assignments, running, rows)
    else:
        _store_all(run, assignments, rows, count=True)
    for change in labellings:
        _set_labels(run, change, rows)
    run.see_changes()


def _type_of(run: Run, target: Expression, rows: Rows) -> pa.DataType:
    type = run.value(target, rows.slice(0, 0)).type
    if type not in (NODE, EDGE, NULL):
        raise QueryError("This must be a node's or an edge's variable.", target.start_pos)
    return NODE if type == NULL else type


def _assignment(run: Run, change: SetProperties, rows: Rows) -> Assignment:
    target, type = change.target.detail, _type_of(run, change.target, rows)
    entries = run.entries(change.values)
    if entries is None:
        return Assignment(target, type, {}, change.values, change.replace)
    check_names(entries, but="_id")
    return Assignment(target, type, entries, None, change.replace)


def _slots_read(expression: Expression) -> Iterator[Slot]:
    for part in expression.walk():
        if slot := _slot_of(part):
            yield slot


def _slot_of(part: Expression) -> Slot | None:
    if part.operator == "property" and part.operands[0].operator == "variable":
        return part.operands[0].detail, part.detail
    return None


def _store_all(run: Run, assignments: list[Assignment], rows: Rows, count: bool) -> None:
    """Compute every value, and then store them. Where several rows set one, the last wins."""
    computed = [_columns(run, assignment, rows) for assignment in assignments]
    run.limits.hold(sum(array.nbytes for _, columns in computed for array in columns.values()))
    for assignment, (targets, columns) in zip(assignments, computed, strict=True):
        if assignment.replace:
            held = elements.property_types(run.transaction.snapshot, assignment.type)
            _store(run, assignment.type, targets, dict.fromkeys(held, pa.nulls(rows.size)))
        if assignment.map is None or assignment.replace:
            stored = _store(run, assignment.type, targets, columns) * len(columns)
        else:  # in a computed map, null stands for a key that it lacks
            stored = sum(
                _store(run, assignment.type, np.where(array.is_valid(), targets, -1), {name: array})
                for name, array in columns.items()
            )
        run.counts["propertiesSet"] += stored if count else 0


def _columns(run: Run, assignment: Assignment, rows: Rows) -> tuple[Indices, dict[str, pa.Array]]:
    """Each row's target, or -1 where it or its whole map is null, and the values for it."""
    target, type, written, map, _ = assignment
    targets = integers(rows, target)
    places = {name: value.start_pos for name, value in written.items()}
    columns = {name: run.column(value, rows) for name, value in written.items()}
    if map is not None:
        maps = run.column(map.made("function", map, detail="properties"), rows)
        targets, columns = np.where(maps.is_valid(), targets, -1), values.fields_of(maps)
        places = dict.fromkeys(columns, map.start_pos)
    for name in columns.keys() & RESERVED:  # a row that gave the element its _id may still have it
        held = run.member(values.cast(rows.array(target, run.limits), type), name)
        given = columns.pop(name)
        is_text = given.type in (values.STRING, INTEGER) and held.type == values.STRING
        if not is_text or pc.not_equal(given.cast(values.STRING), held).true_count:
            raise QueryError(f"{name} cannot be given a value here.", places[name])
    return targets, {name: storable(array, places[name]) for name, array in columns.items()}


def _store(run: Run, type: pa.DataType, targets: Indices, columns: dict[str, pa.Array]) -> int:
    """Give each target, but -1, the values of its last row. Gives the number of distinct ones."""
    distinct, from_end = np.unique(targets[::-1], return_index=True)
    distinct, last = distinct[distinct >= 0], (len(targets) - 1 - from_end)[distinct >= 0]
    if len(distinct) and columns:
        run.set_properties(
            type, distinct, {name: array.take(last) for name, array in columns.items()}
        )
    return len(distinct)


def _assign_in_turn(
    run: Run, assignments: list[Assignment], running: set[Slot], rows: Rows
) -> None:
    """Assign as if row by row. Rows that share no element go together, as one round."""
    rounds = _rounds(run, assignments, rows)
    if not rounds.any():
        _store_all(run, assignments, rows, count=True)
        return
    for each in assignments:
        targets = np.unique(integers(rows, each.target))
        run.counts["propertiesSet"] += int((targets >= 0).sum()) * len(each.values)
    if _add_up(run, assignments, running, rows):
        return
    if rounds.max() >= MAX_ROUNDS:
        raise QueryError(
            f"This SET would change one property over {MAX_ROUNDS:,} times in turn. Aggregate "
            "first, as in WITH n, max(e.amount) AS most SET n.most = most."
        )
    names = {slot: syntax.hidden("running", place) for place, slot in enumerate(running)}
    reading = [
        each._replace(values={key: _replaced(value, names) for key, value in each.values.items()})
        for each in assignments
    ]
    order = np.argsort(rounds, kind="stable")
    for part in np.split(order, np.cumsum(np.bincount(rounds))[:-1]):
        run.limits.checkpoint()
        turn, latest = rows.take(part), {}
        for (target, name), hidden in names.items():
            held = turn.array(target, run.limits)
            held = values.cast(held, NODE) if held.type == NULL else held
            latest[hidden] = elements.property_of(run.transaction.snapshot, held, name, run.limits)
        _store_all(run, reading, turn.defining(latest), count=False)


def _rounds(run: Run, assignments: list[Assignment], rows: Rows) -> Indices:
    types = {each.target: each.type for each in assignments}
    columns = [integers(rows, target).astype(np.int64) for target in types]
    keys = np.column_stack(
        [2 * column + (type == EDGE) for column, type in zip(columns, types.values(), strict=True)]
    )
    distinct, codes = np.unique(keys, return_inverse=True)
    rounds = np.zeros(rows.size, np.int64)
    if len(distinct) < keys.size:
        number_rounds(np.where(keys < 0, -1, codes), np.zeros(len(distinct), np.int64), rounds)
    return rounds


def _replaced(expression: Expression, names: dict[Slot, str]) -> Expression:
    if (slot := _slot_of(expression)) and slot in names:
        return expression.made("variable", detail=names[slot])
    return replace(
        expression, operands=tuple(_replaced(each, names) for each in expression.operands)
    )


def _add_up(run: Run, assignments: list[Assignment], running: set[Slot], rows: Rows) -> bool:
    """Assign by sums, if each value that reads a running property only adds a number to it."""
    names = {name for _, name in running}
    if any(each.replace or each.map for each in assignments):
        return False
    terms: dict[tuple[pa.DataType, str], list[tuple[str, Expression, Expression]]] = {}
    others = []
    for each in assignments:
        for name, value in each.values.items():
            if name not in names and running.isdisjoint(_slots_read(value)):
                others.append(each._replace(values={name: value}))
            elif split := _as_sum(value, (each.target, name), running):
                terms.setdefault((each.type, name), []).append((each.target, *split))
            else:
                return False
    sums = {key: _sums(run, parts, rows) for key, parts in terms.items()}
    if None in sums.values():
        return False
    _store_all(run, others, rows, count=False)
    for (type, name), found in sums.items():
        assert found
        _store(run, type, found[0], {name: found[1]})
    return True


def _as_sum(
    value: Expression, slot: Slot, running: set[Slot]
) -> tuple[Expression, Expression] | None:
    """A value as the property, perhaps with a default, and what is added to it."""
    is_default = value.operator == "function" and value.detail == "coalesce"
    first, *defaults = value.operands if is_default and value.operands else [value]
    if _slot_of(first) == slot and all(each.operator == "literal" for each in defaults):
        return value, value.literal(0)
    for place in {"+": (0, 1), "-": (0,)}.get(value.operator, ()):
        operands = list(value.operands)
        split = _as_sum(operands[place], slot, running)
        if split and running.isdisjoint(_slots_read(operands[1 - place])):
            operands[place] = split[1]
            return split[0], replace(value, operands=tuple(operands))
    return None


def _sums(
    run: Run, terms: list[tuple[str, Expression, Expression]], rows: Rows
) -> tuple[Indices, pa.Array] | None:
    """The distinct targets and their new values, or None if adding up would not give them."""
    defaults = {tuple(each.meaning for each in start.operands[1:]) for _, start, _ in terms}
    columns = [run.column(start, rows) for _, start, _ in terms]
    if len(defaults) > 1 or any(column.type not in (INTEGER, FLOAT) for column in columns):
        return None
    amounts = [run.column(amount, rows) for _, _, amount in terms]
    if any(amount.type not in (INTEGER, FLOAT) or amount.null_count for amount in amounts):
        return None
    both = values.concatenated([*columns, *amounts])
    starts, added = both[: len(both) // 2], np.asarray(both[len(both) // 2 :])
    targets = np.concatenate([integers(rows, target) for target, _, _ in terms])
    distinct, first, codes = np.unique(targets, return_index=True, return_inverse=True)
    starts = starts.take(first)
    totals = np.array(starts.fill_null(0))
    largest = np.abs(totals, dtype=np.float64).max() + np.abs(added, dtype=np.float64).sum()
    if both.type == INTEGER and largest > 2**62:
        return None
    np.add.at(totals, codes, added)
    return distinct, values.without_nan(pa.array(totals, mask=np.asarray(starts.is_null())))


def _set_labels(run: Run, change: SetLabels, rows: Rows) -> None:
    if _type_of(run, change.target, rows) == EDGE:
        message = "An edge keeps its label. Delete it, and insert another."
        raise QueryError(message, change.target.start_pos)
    targets = np.unique(integers(rows, change.target.detail))
    targets = targets[targets >= 0]
    for label in label_names(change.labels):
        snapshot = run.transaction.snapshot
        changed = targets[snapshot.nodes_labelled([label])[targets] != change.present]
        if len(changed):
            held = elements.property_of(snapshot, pa.array(changed, NODE), "_labels", run.limits)
            run.reserve_merges(len(changed), ["_labels"])
            run.transaction.set_node_labels(changed, _relabelled(held, label, change.present))
            run.counts["labelsChanged"] += len(changed)


def _relabelled(held: pa.Array, label: str, present: bool) -> pa.Array:
    """Each list with `label` added at its end, or taken out. Every one lacks it, or has it once."""
    lengths, labels = values.lengths_of(held), held.flatten()
    if present:
        order = np.insert(np.arange(len(labels)), np.cumsum(lengths), len(labels))
        labels = pa.concat_arrays([labels, pa.array([label])]).take(order)
    else:
        labels = labels.filter(pc.not_equal(labels, label))
    return values.list_array(lengths + (1 if present else -1), labels)
