"""List comprehensions, `any` and its kin, and `reduce`: expressions with a variable for each item.

The items of all the rows' lists become rows of their own, so the body is evaluated once.
"""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import values
from densigraph.app.expressions.lists import Lists
from densigraph.app.expressions.rows import Rows, Shared
from densigraph.app.expressions.syntax import Expression

if TYPE_CHECKING:
    from densigraph.app.expressions.evaluator import Evaluator


def evaluate(evaluator: "Evaluator", expression: Expression, rows: Rows) -> pa.Array:
    lists = evaluator.lists(expression.operands[0], rows)
    if expression.operator == "reduce":
        _, first, step = expression.operands
        return _reduced(evaluator, lists, first, step, rows)
    loop = expression.operands[1]
    [test], [name] = loop.operands, loop.detail
    owners, items = lists.spread()
    outer = frozenset[str]().union(*(body.variables for body in expression.operands[1:]))
    inner = rows.only(outer).take(owners).defining({name: items})
    if expression.operator == "quantified":
        tests = evaluator.limits.repeated(evaluator.test(test, inner), inner.size)
        passed = np.bincount(owners[values.is_true(tests)], minlength=rows.size)
        unknown = np.bincount(owners[np.asarray(tests.is_null())], minlength=rows.size)
        return _quantified(expression.detail, lists, passed, unknown)
    kept = evaluator.passes(test, inner)
    [value] = expression.operands[2].operands
    return lists.collected(owners[kept], evaluator.column(value, inner.where(kept)))


def _quantified(
    quantifier: str, lists: Lists, passed: values.Indices, unknown: values.Indices
) -> pa.Array:
    """From the numbers of items that pass and that give null. It is null if those would decide."""
    failed = lists.lengths - passed - unknown
    result, settled = {
        "any": (passed > 0, passed > 0),
        "none": (passed == 0, passed > 0),
        "all": (failed == 0, failed > 0),
        "single": (passed == 1, passed > 1),
    }[quantifier]
    return pa.array(result, mask=lists.absent | (unknown > 0) & ~settled)


def _reduced(
    evaluator: "Evaluator", lists: Lists, first: Expression, loop: Expression, rows: Rows
) -> pa.Array:
    """Takes one step in all the rows at once, and leaves out each row as its list ends."""
    [step], (total, name) = loop.operands, loop.detail
    totals, outer = evaluator.column(first, rows), rows.only(loop.variables)
    active = np.arange(rows.size)
    ended_rows, ended_totals = [], []
    for place in range(int(lists.lengths.max(initial=0)) + 1):
        evaluator.limits.checkpoint()
        goes_on = lists.lengths[active] > place
        if not goes_on.all():
            ended_rows.append(active[~goes_on])
            ended_totals.append(totals.filter(~goes_on))
            active, totals = active[goes_on], totals.filter(goes_on)
        items = Shared(lists.items, lists.starts[active] + place)
        totals = evaluator.column(step, outer.take(active).defining({total: totals, name: items}))
    order = np.argsort(np.concatenate([*ended_rows, active]))
    return values.concatenated([*ended_totals, totals]).take(pa.array(order, mask=lists.absent))
