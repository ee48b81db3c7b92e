"""The operators and functions on single values: what types each takes and gives, and its code.

The plain ones are Arrow's functions, which cost next to nothing to start. The rest are DuckDB's.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import database, equality, times, values
from densigraph.app.expressions.errors import BadValue, QueryError
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.values import (
    BOOLEAN,
    DATE,
    DURATION,
    FLOAT,
    INTEGER,
    NULL,
    STRING,
    TIME,
    describe,
)

Code = Callable[..., pa.Array] | str


class Form(NamedTuple):
    """One way to call an operator. The first form that the operands fit is the one used."""

    takes: tuple[pa.DataType, ...]
    gives: pa.DataType
    code: Code
    """A function of the operands' arrays, or SQL with a {} for each."""


def _arrow(kernel: Callable[..., pa.Array]) -> Code:
    return partial(values.broadcast, kernel)


def _same(array: pa.Array) -> pa.Array:
    return array


def _numeric(arity: int, code: Code, on_integers: Code | None = None) -> list[Form]:
    return [
        Form((INTEGER,) * arity, INTEGER, on_integers or code),
        Form((FLOAT,) * arity, FLOAT, code),
    ]


def _unary(type: pa.DataType, code: Code, gives: pa.DataType | None = None) -> list[Form]:
    return [Form((type,), gives or type, code)]


def _power(bases: pa.Array, exponents: pa.Array) -> pa.Array:
    if values.broadcast(pc.and_, pc.equal(bases, 0), pc.less(exponents, 0)).true_count:
        raise BadValue("Division by zero: 0 has no negative power.")
    return values.broadcast(pc.power, bases, exponents)


def _shifts(sign: str) -> list[Form]:
    """Adding a duration, or taking one away. A date stays a date."""
    whole_days = "to_months(CAST(datepart('year', {1}) * 12 + datepart('month', {1}) AS INTEGER)) "
    whole_days += "+ to_days(CAST(datepart('day', {1}) + datepart('hour', {1}) // 24 AS INTEGER))"
    return [
        Form((DATE, DURATION), DATE, f"CAST({{0}} {sign} ({whole_days}) AS DATE)"),
        Form((TIME, DURATION), TIME, f"{{}} {sign} {{}}"),
        Form((DURATION, DURATION), DURATION, f"{{}} {sign} {{}}"),
    ]


_TEXTS = (STRING, STRING)
_JOIN = Form(_TEXTS, STRING, _arrow(lambda *texts: pc.binary_join_element_wise(*texts, "")))
_REMAINDER = _numeric(2, _arrow(pc.remainder_checked))
_POWER = [Form((FLOAT, FLOAT), FLOAT, _power)]
_LENGTH = _unary(STRING, lambda texts: pc.utf8_length(texts).cast(INTEGER), INTEGER)
_SECOND, _THIRD = (  # a position or a length in a string, as the operand at that place
    f"CASE WHEN {number} < 0 THEN error('a position or a length is negative') "
    f"WHEN {number} > 2000000000 THEN 2000000000 ELSE {number} END"
    for number in ("{1}", "{2}")
)

OPERATORS = {
    "+": [
        *_numeric(2, _arrow(pc.add_checked)),
        _JOIN,
        *(
            Form(types, STRING, "CAST({} AS VARCHAR) || CAST({} AS VARCHAR)")
            for number in (INTEGER, FLOAT)
            for types in ((STRING, number), (number, STRING))
        ),
        *_shifts("+"),
        Form((DURATION, TIME), TIME, "{} + {}"),
    ],
    "-": [
        *_numeric(2, _arrow(pc.subtract_checked)),
        *_shifts("-"),
        Form((TIME, TIME), DURATION, "{} - {}"),
    ],
    "*": [
        *_numeric(2, _arrow(pc.multiply_checked)),
        Form((DURATION, FLOAT), DURATION, times.scaled),
        Form((FLOAT, DURATION), DURATION, lambda by, durations: times.scaled(durations, by)),
    ],
    "/": [
        *_numeric(2, _arrow(pc.divide_checked)),
        Form(
            (DURATION, FLOAT),
            DURATION,
            lambda durations, by: times.scaled(durations, pc.divide_checked(1.0, by)),
        ),
    ],
    "%": _REMAINDER,
    "^": _POWER,
    "minus": [*_numeric(1, pc.negate_checked), *_unary(DURATION, "- {}")],
    "||": [_JOIN],
    "NOT": _unary(BOOLEAN, pc.invert),
    "XOR": [Form((BOOLEAN, BOOLEAN), BOOLEAN, _arrow(pc.xor))],
    "CONTAINS": [Form(_TEXTS, BOOLEAN, "contains({}, {})")],
    "STARTS WITH": [Form(_TEXTS, BOOLEAN, "starts_with({}, {})")],
    "ENDS WITH": [Form(_TEXTS, BOOLEAN, "ends_with({}, {})")],
    "=~": [Form(_TEXTS, BOOLEAN, "regexp_full_match({}, {})")],
    "as id": [*_unary(STRING, _same), *_unary(INTEGER, lambda ids: ids.cast(STRING), STRING)],
}


def _conversions(cast: str) -> dict[str, list[Form]]:
    """With CAST, text that is no value of the type is an error. With TRY_CAST it gives null."""
    # DuckDB would round '2.7' to 3.
    digits = r"regexp_replace({0}, '^(\s*[+-]?\d+)\.\d*\s*$|^.*[.eE].*$', '\1')"
    return {
        "STRING": [
            *_unary(STRING, _same),
            *_unary(INTEGER, lambda numbers: numbers.cast(STRING), STRING),
            *(Form((type,), STRING, "CAST({} AS VARCHAR)") for type in (FLOAT, BOOLEAN, DATE)),
            *_unary(TIME, "strftime({}, '%Y-%m-%dT%H:%M:%S.%fZ')", STRING),
            *_unary(DURATION, times.duration_texts, STRING),
        ],
        "INTEGER": [
            *_unary(INTEGER, _same),
            *_unary(FLOAT, "CAST(trunc({}) AS BIGINT)", INTEGER),
            *_unary(STRING, f"{cast}({digits} AS BIGINT)", INTEGER),
            *_unary(BOOLEAN, lambda tests: tests.cast(INTEGER), INTEGER),
        ],
        "FLOAT": [*_unary(FLOAT, _same), *_unary(STRING, f"{cast}({{}} AS DOUBLE)", FLOAT)],
        "BOOLEAN": [
            *_unary(BOOLEAN, _same),
            *_unary(STRING, f"{cast}({{}} AS BOOLEAN)", BOOLEAN),
            *_unary(INTEGER, lambda numbers: numbers.cast(BOOLEAN), BOOLEAN),
        ],
    }


_DATETIME = [*_unary(TIME, _same), *_unary(STRING, times.parse_times, TIME)]
_DATE = [
    *_unary(TIME, times.to_date, DATE),
    *_unary(STRING, lambda texts: times.to_date(times.parse_times(texts)), DATE),
]
_DURATION = [*_unary(DURATION, _same), *_unary(STRING, times.parse_durations, DURATION)]

CASTS = _conversions("CAST") | {"DATETIME": _DATETIME, "DATE": _DATE, "DURATION": _DURATION}
CASTS |= {"INT": CASTS["INTEGER"], "DOUBLE": CASTS["FLOAT"], "BOOL": CASTS["BOOLEAN"]}

_TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")
_TIMES = (TIME, TIME)
_MONTHS = "datepart('year', age({1}, {0})) * 12 + datepart('month', age({1}, {0}))"

FUNCTIONS = {
    "abs": _numeric(1, pc.abs_checked),
    "sign": _numeric(1, lambda numbers: pc.sign(numbers).cast(numbers.type)),
    "ceil": _numeric(1, pc.ceil, _same),
    "floor": _numeric(1, pc.floor, _same),
    "round": [
        *_numeric(1, partial(pc.round, round_mode="half_towards_infinity"), _same),
        Form((FLOAT, INTEGER), FLOAT, "round({}, CAST({} AS INTEGER))"),
    ],
    "mod": _REMAINDER,
    "power": _POWER,
    "exp": _unary(FLOAT, pc.exp),
    **{name: _unary(FLOAT, getattr(pc, f"{name}_checked")) for name in ("sqrt", "ln", "log10")},
    "log": [
        *_unary(FLOAT, pc.ln_checked),
        Form((FLOAT, FLOAT), FLOAT, _arrow(lambda base, number: pc.logb_checked(number, base))),
    ],
    **{name: _unary(FLOAT, getattr(pc, name)) for name in _TRIGONOMETRY},
    "cot": _unary(FLOAT, lambda angles: pc.divide_checked(1.0, pc.tan(angles))),
    "atan2": [Form((FLOAT, FLOAT), FLOAT, _arrow(pc.atan2))],
    "haversin": _unary(FLOAT, lambda angles: pc.power(pc.sin(pc.divide(angles, 2.0)), 2.0)),
    "degrees": _unary(FLOAT, lambda angles: pc.multiply(angles, 180 / math.pi)),
    "radians": _unary(FLOAT, lambda angles: pc.multiply(angles, math.pi / 180)),
    "pi": [Form((), FLOAT, lambda: pa.array([math.pi]))],
    "e": [Form((), FLOAT, lambda: pa.array([math.e]))],
    "upper": _unary(STRING, pc.utf8_upper),
    "lower": _unary(STRING, pc.utf8_lower),
    "trim": _unary(STRING, pc.utf8_trim_whitespace),
    "ltrim": _unary(STRING, pc.utf8_ltrim_whitespace),
    "rtrim": _unary(STRING, pc.utf8_rtrim_whitespace),
    "reverse": _unary(STRING, pc.utf8_reverse),
    "size": _LENGTH,
    "isempty": _unary(STRING, lambda texts: pc.equal(texts, ""), BOOLEAN),
    "left": [Form((STRING, INTEGER), STRING, f"left({{0}}, {_SECOND})")],
    "right": [Form((STRING, INTEGER), STRING, f"right({{0}}, {_SECOND})")],
    "substring": [
        Form((STRING, INTEGER), STRING, f"substring({{0}}, {_SECOND} + 1)"),
        Form((STRING, INTEGER, INTEGER), STRING, f"substring({{0}}, {_SECOND} + 1, {_THIRD})"),
    ],
    "replace": [Form((STRING, STRING, STRING), STRING, "replace({}, {}, {})")],
    "split": [
        Form(_TEXTS, pa.list_(STRING), "CASE WHEN {1} IS NOT NULL THEN string_split({0}, {1}) END")
    ],
    **{f"to{type.lower()}": forms for type, forms in _conversions("TRY_CAST").items()},
    "datetime": _DATETIME,
    "date": _DATE,
    "duration": _DURATION,
    "datetime.truncate": [Form((STRING, TIME), TIME, times.truncated)],
    "date.truncate": [
        Form((STRING, TIME), DATE, lambda *operands: times.to_date(times.truncated(*operands)))
    ],
    "duration.between": [Form(_TIMES, DURATION, "age({1}, {0})")],
    "duration.inmonths": [Form(_TIMES, DURATION, f"to_months(CAST({_MONTHS} AS INTEGER))")],
    "duration.indays": [
        Form(_TIMES, DURATION, "to_days(CAST(datepart('day', {1} - {0}) AS INTEGER))")
    ],
    "duration.inseconds": [
        Form(_TIMES, DURATION, "to_microseconds(epoch_us({1}) - epoch_us({0}))")
    ],
    "duration_between": [Form(_TIMES, DURATION, "{1} - {0}")],
}
FROM_MAPS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "datetime": times.time_from_map,
    "date": lambda maps: times.to_date(times.time_from_map(maps)),
    "duration": times.duration_from_map,
}

COMPARISONS = {
    "=": pc.equal,
    "<>": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}


def apply(name: str, forms: Sequence[Form], operands: list[pa.Array], limits: Limits) -> pa.Array:
    """The result of the first form that the operands fit."""
    types = [operand.type for operand in operands]
    for form in forms:
        if len(types) == len(form.takes) and all(map(values.fits, types, form.takes)):
            if NULL in types:  # which of the forms is meant cannot be told
                return pa.nulls(values.size_of(operands))
            arrays = list(map(values.cast, operands, form.takes))
            if form.gives == STRING and len(arrays) > 1:
                limits.hold_array(_text_bytes(name, arrays))
            return _computed(form, arrays, limits)
    given = " and ".join(map(describe, types[:3])) or "nothing"
    if len(forms) > 3:
        raise QueryError(f"{name} does not apply to {given}.")
    wanted = (" and ".join(map(describe, form.takes)) or "nothing" for form in forms)
    raise QueryError(f"{name} takes {', or '.join(wanted)}. Here it has {given}.")


def compare(operator: str, left: pa.Array, right: pa.Array, limits: Limits) -> pa.Array:
    operands = values.unified([left, right], "compare", None)
    type = operands[0].type
    if equality.is_hashable(type):
        return values.broadcast(COMPARISONS[operator], *operands)
    if type == NULL:
        return pa.nulls(values.size_of(operands), BOOLEAN)
    return _computed(Form((type, type), BOOLEAN, f"{{}} {operator} {{}}"), operands, limits)


def _computed(form: Form, operands: list[pa.Array], limits: Limits) -> pa.Array:
    size = values.size_of(operands)
    if size == 0:
        return pa.nulls(0, form.gives)
    if not isinstance(form.code, str):
        return values.without_nan(form.code(*operands))
    names, columns, constants = [], list[pa.Array](), dict[str, str]()
    for operand in operands:
        if operand.type == STRING and len(operand) < size:  # so a pattern is compiled once
            names.append(f"CAST($p{len(constants)} AS VARCHAR)")
            constants[f"p{len(constants)}"] = operand[0].as_py()
        else:
            names.append(f"c{len(columns)}")
            columns.append(limits.repeated(operand, size))
    sql = f"SELECT {form.code.format(*names)} FROM t"
    [result] = database.select(sql, [columns], [form.gives], limits, constants)
    return times.in_range(result) if form.gives in (TIME, DATE) else values.without_nan(result)


def _text_bytes(name: str, operands: list[pa.Array]) -> float:
    """At most how many bytes of text a function makes of its operands."""
    size = values.size_of(operands)
    lengths = [
        values.numbers(pc.binary_length(each), 0) for each in operands if each.type == STRING
    ]
    if name == "replace":
        text, old, new = lengths
        lengths = [text * np.maximum(new / np.maximum(old, 1), 1)]
    return sum(float(each.sum()) * (size if len(each) == 1 else 1) for each in lengths)
