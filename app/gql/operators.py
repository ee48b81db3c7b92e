"""The operators and functions: what types each takes and gives, and its SQL."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from densigraph.app.gql.errors import QueryError
from densigraph.app.gql.values import BOOLEAN, FLOAT, INTEGER, NULL, STRING, TIME, Value, describe


class Form(NamedTuple):
    """One way to call an operator. The first form that the operands fit is the one used."""

    takes: tuple[pa.DataType, ...]
    gives: pa.DataType
    sql: str


def _numeric(arity: int, sql: str, on_integers: str = "") -> list[Form]:
    return [
        Form((INTEGER,) * arity, INTEGER, on_integers or sql),
        Form((FLOAT,) * arity, FLOAT, sql),
    ]


def _unary(type: pa.DataType, sql: str, gives: pa.DataType | None = None) -> list[Form]:
    return [Form((type,), gives or type, sql)]


_TEXTS = (STRING, STRING)
_JOIN = Form(_TEXTS, STRING, "({} || {})")
_REMAINDER = _numeric(2, "({} % {})")
_LENGTH = _unary(STRING, "length({})", INTEGER)
_CEILING = _numeric(1, "ceil({})", "{}")

OPERATORS = {
    "+": [*_numeric(2, "({} + {})"), _JOIN],
    "-": _numeric(2, "({} - {})"),
    "*": _numeric(2, "({} * {})"),
    "/": _numeric(2, "({} / {})", "({} // {})"),
    "%": _REMAINDER,
    "minus": _numeric(1, "(- {})"),
    "||": [_JOIN],
    "NOT": _unary(BOOLEAN, "(NOT {})"),
    "XOR": [Form((BOOLEAN, BOOLEAN), BOOLEAN, "({} <> {})")],
    "CONTAINS": [Form(_TEXTS, BOOLEAN, "contains({}, {})")],
    "STARTS WITH": [Form(_TEXTS, BOOLEAN, "starts_with({}, {})")],
    "ENDS WITH": [Form(_TEXTS, BOOLEAN, "ends_with({}, {})")],
}
FUNCTIONS = {
    "abs": _numeric(1, "abs({})"),
    "ceil": _CEILING,
    "ceiling": _CEILING,
    "floor": _numeric(1, "floor({})", "{}"),
    "round": [
        *_numeric(1, "round({})", "{}"),
        Form((FLOAT, INTEGER), FLOAT, "round({}, CAST({} AS INTEGER))"),
    ],
    "mod": _REMAINDER,
    "power": [Form((FLOAT, FLOAT), FLOAT, "power({}, {})")],
    **{name: _unary(FLOAT, name + "({})") for name in ("sqrt", "exp", "ln", "log10")},
    **{name: _unary(STRING, name + "({})") for name in ("upper", "lower", "trim")},
    "size": _LENGTH,
    "char_length": _LENGTH,
    "left": [Form((STRING, INTEGER), STRING, "left({}, CAST({} AS INTEGER))")],
    "right": [Form((STRING, INTEGER), STRING, "right({}, CAST({} AS INTEGER))")],
    "datetime": [*_unary(STRING, "CAST({} AS TIMESTAMPTZ)", TIME), *_unary(TIME, "{}")],
}

_TO_INTEGER = [
    *_numeric(1, "CAST(trunc({}) AS BIGINT)", "{}"),
    # DuckDB would round '2.7' to 3.
    *_unary(
        STRING, r"CAST(regexp_replace({}, '^(\s*[+-]?\d+)\.\d*\s*$|^.*[.eE].*$', '\1') AS BIGINT)"
    ),
    *_unary(BOOLEAN, "CAST({} AS BIGINT)"),
]
CASTS = {
    "STRING": [
        *(
            Form((type,), STRING, "CAST({} AS VARCHAR)")
            for type in (STRING, INTEGER, FLOAT, BOOLEAN)
        ),
        *_unary(TIME, "strftime({}, '%Y-%m-%dT%H:%M:%S.%fZ')", STRING),
    ],
    "INTEGER": [form._replace(gives=INTEGER) for form in _TO_INTEGER],
    "FLOAT": [Form((type,), FLOAT, "CAST({} AS DOUBLE)") for type in (FLOAT, STRING)],
    "BOOLEAN": [Form((type,), BOOLEAN, "CAST({} AS BOOLEAN)") for type in (BOOLEAN, STRING)],
}
CASTS |= {"INT": CASTS["INTEGER"], "DOUBLE": CASTS["FLOAT"], "BOOL": CASTS["BOOLEAN"]}


def apply(name: str, forms: Sequence[Form], operands: Sequence[Value], at: int) -> Value:
    for form in forms:
        pairs = list(zip(operands, form.takes, strict=False))
        if len(operands) == len(form.takes) and all(_fits(one.type, type) for one, type in pairs):
            return Value(form.sql.format(*(one.cast(type) for one, type in pairs)), form.gives)
    given = " and ".join(describe(operand.type) for operand in operands[:3]) or "nothing"
    wanted = ", or ".join(" and ".join(map(describe, form.takes)) for form in forms)
    raise QueryError(f"{name} takes {wanted}. Here it has {given}.", at)


def _fits(given: pa.DataType, wanted: pa.DataType) -> bool:
    return given in (wanted, NULL) or (given, wanted) == (INTEGER, FLOAT)
