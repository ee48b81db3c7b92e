"""Datetimes, dates and durations: making them, writing them and taking them apart.

A duration has months, days and a time, as ISO 8601 gives it. None converts to another.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densigraph.app.expressions import values
from densigraph.app.expressions.errors import BadValue, QueryError, unknown, unsupported
from densigraph.app.expressions.values import DATE, DURATION, FLOAT, INTEGER, NULL, STRING, TIME

_NAIVE = pa.timestamp("us")
_FIRST, _LAST = (pa.scalar(end, TIME) for end in (datetime.min, datetime.max))
_INTERVAL = np.dtype([("months", np.int32), ("days", np.int32), ("nanoseconds", np.int64)])
_NUMBER = r"[+-]?\d+(?:\.\d+)?"
_ISO_DURATION = (
    rf"(?i)^(?P<sign>-?)P(?:(?P<years>{_NUMBER})Y)?(?:(?P<months>{_NUMBER})M)?"
    rf"(?:(?P<weeks>{_NUMBER})W)?(?:(?P<days>{_NUMBER})D)?(?:T(?:(?P<hours>{_NUMBER})H)?"
    rf"(?:(?P<minutes>{_NUMBER})M)?(?:(?P<seconds>{_NUMBER})S)?)?$"
)
_UNITS = {
    "years": ("months", 12),
    "quarters": ("months", 3),
    "months": ("months", 1),
    "weeks": ("days", 7),
    "days": ("days", 1),
    "hours": ("nanoseconds", 3600 * 10**9),
    "minutes": ("nanoseconds", 60 * 10**9),
    "seconds": ("nanoseconds", 10**9),
    "milliseconds": ("nanoseconds", 10**6),
    "microseconds": ("nanoseconds", 10**3),
}
"""For each unit of a duration, the part that holds it and its size there."""
_DAYS_IN_MONTH = 30.436875
_CALENDAR = {"year": 0, "month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0}
"""The keys that make a time, with their defaults."""
_EPOCH_UNITS = {"epochSeconds": 10**6, "epochMillis": 10**3}
_PARTS: dict[str, Callable[[pa.Array], pa.Array]] = {
    **{name: getattr(pc, name) for name in (*_CALENDAR, "quarter", "millisecond")},
    "week": pc.iso_week,
    "dayOfWeek": lambda times: pc.day_of_week(times, count_from_zero=False),
    "ordinalDay": pc.day_of_year,
}
_TRUNCATIONS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")


def in_range(times: pa.Array) -> pa.Array:
    """The datetimes or dates, unless one cannot be written."""
    earliest, latest = pc.min_max(times.cast(TIME, safe=False)).values()
    if pc.less(earliest, _FIRST).as_py() or pc.greater(latest, _LAST).as_py():
        raise BadValue("A datetime lies outside the years 1 to 9999.")
    return times


def parse_times(texts: pa.Array) -> pa.Array:
    """ISO 8601 text as datetimes. One with no zone is in UTC."""
    try:
        if len(texts) == 1 and texts.null_count == 0:
            return pa.array([_parse_time(texts[0].as_py())], TIME)
        return in_range(_parse_many(texts))
    except (ValueError, OverflowError):
        raise BadValue("A string is not a time. Write one as 2031-05-17T09:30:00Z.") from None


def _parse_time(text: str) -> datetime:
    """A zone's name in brackets, as Neo4j writes it after the offset, adds nothing to that."""
    written, _, zone = text.strip().partition("[")
    moment = datetime.fromisoformat(written)
    if zone and moment.tzinfo is None:
        raise BadValue("A zone's name is not supported. Give its offset, as in 09:30:00+01:00.")
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _parse_many(texts: pa.Array) -> pa.Array:
    """Arrow reads the usual forms. If there are others, Python reads each distinct text."""
    for type in (TIME, _NAIVE):
        try:
            return texts.cast(type).view(TIME)
        except pa.ArrowInvalid:
            continue
    encoded = texts.dictionary_encode()
    moments = pa.array(map(_parse_time, encoded.dictionary.to_pylist()), TIME)
    return moments.take(encoded.indices)


def to_date(times: pa.Array) -> pa.Array:
    return times.view(_NAIVE).cast(DATE)


def time_from_map(maps: pa.Array) -> pa.Array:
    """From `{year, month, day, hour, minute, second}`, `{epochSeconds}` or `{epochMillis}`."""
    if "timezone" in maps.type.names:
        advice = "Times are in UTC. For a local time, add its offset: t + duration('PT1H')."
        raise unsupported("A time zone", None, advice)
    fields = _numeric_fields(maps, [*_CALENDAR, *_EPOCH_UNITS], (INTEGER, NULL))
    for name in fields.keys() & _EPOCH_UNITS:
        return in_range(pc.multiply_checked(fields[name], _EPOCH_UNITS[name]).view(TIME))
    digits = []
    for name, default in _CALENDAR.items():
        number = fields.get(name, pa.repeat(default, len(maps))).cast(STRING)
        digits.append(pc.ascii_lpad(number, 4 if name == "year" else 2, "0"))
    day = pc.binary_join_element_wise(*digits[:3], "-")
    clock = pc.binary_join_element_wise(*digits[3:], ":")
    try:
        return parse_times(pc.binary_join_element_wise(day, clock, "T"))
    except BadValue:
        raise BadValue("This year, month, day and time are not in the calendar.") from None


def truncated(units: pa.Array, times: pa.Array) -> pa.Array:
    """Each time at the start of its year, month, week or other unit."""
    if not len(units):
        return times[:0]
    unit = str(units[0].as_py()).lower()
    if len(units) > 1 or unit not in _TRUNCATIONS:
        raise QueryError(f"The unit is one of {', '.join(_TRUNCATIONS)}, and the same in each row.")
    return pc.floor_temporal(times.view(_NAIVE), unit=unit).view(TIME)


def parse_durations(texts: pa.Array) -> pa.Array:
    found = pc.extract_regex(texts, _ISO_DURATION)
    if found.null_count > texts.null_count or pc.match_substring_regex(texts, r"^\D*$").true_count:
        raise BadValue("A string is not a duration. Write one as P30D, PT12H or P1Y2M3DT4H5M6S.")
    fields = values.fields_of(found)
    signs = pc.if_else(pc.equal(fields.pop("sign"), "-"), -1.0, 1.0)
    amounts = {
        unit: pc.multiply(pc.if_else(pc.equal(digits, ""), "0", digits).cast(FLOAT), signs)
        for unit, digits in fields.items()
    }
    return _durations(amounts, texts)


def duration_from_map(maps: pa.Array) -> pa.Array:
    return _durations(_numeric_fields(maps, list(_UNITS), (INTEGER, FLOAT, NULL)), maps)


def _numeric_fields(
    maps: pa.Array, keys: list[str], types: tuple[pa.DataType, ...]
) -> dict[str, pa.Array]:
    fields = values.fields_of(maps)
    for name, field in fields.items():
        if name not in keys:
            raise unknown("unit", name, keys, None)
        if field.type not in types:
            raise QueryError(f"{name} cannot be {values.describe(field.type)}.")
    return {name: values.cast(field, INTEGER) if field.type == NULL else field
            for name, field in fields.items()}  # fmt: skip


def _durations(amounts: dict[str, pa.Array], source: pa.Array) -> pa.Array:
    """Durations of so many of each unit. A fraction of a month or a day goes to the next part."""
    parts = {part: np.zeros(len(source)) for part in ("months", "days", "nanoseconds")}
    absent = np.asarray(source.is_null())
    for unit, amount in amounts.items():
        part, size = _UNITS[unit]
        parts[part] += np.asarray(values.cast(amount, FLOAT).fill_null(0)) * size
        absent = absent | np.asarray(amount.is_null())
    fraction, parts["months"] = np.modf(parts["months"])
    fraction, parts["days"] = np.modf(parts["days"] + fraction * _DAYS_IN_MONTH)
    parts["nanoseconds"] = np.round(parts["nanoseconds"] + fraction * 86_400e9, -3)
    packed = np.empty(len(source), _INTERVAL)
    for part, amounts_held in parts.items():
        if not (np.abs(amounts_held) < np.iinfo(_INTERVAL[part]).max).all():
            raise BadValue("This duration is too long.")
        packed[part] = amounts_held
    validity = pa.array(~absent).buffers()[1]
    return pa.Array.from_buffers(DURATION, len(source), [validity, pa.py_buffer(packed)])


def scaled(durations: pa.Array, factors: pa.Array) -> pa.Array:
    """Each duration times a float."""
    parts = {unit: part_of(durations, unit) for unit in ("months", "days", "microseconds")}
    amounts = {
        unit: values.broadcast(pc.multiply, values.cast(part, FLOAT), factors)
        for unit, part in parts.items()
    }
    return _durations(amounts, amounts["days"])


def part_of(array: pa.Array, name: str) -> pa.Array:
    """`t.year`, `d.hours` and the like."""
    if array.type == DURATION:
        if name not in _UNITS:
            raise unknown("part of a duration named", name, _UNITS, None)
        part, size = _UNITS[name]
        held = pa.array(_unpacked(array)[part], INTEGER, mask=np.asarray(array.is_null()))
        return pc.divide(held, size)
    times = values.cast(array, TIME).view(_NAIVE)
    if name in _EPOCH_UNITS:
        microseconds = times.view(INTEGER)
        whole = pc.subtract(microseconds, pc.modulo(microseconds, _EPOCH_UNITS[name]))
        return pc.divide(whole, _EPOCH_UNITS[name])
    if name not in _PARTS:
        raise unknown("part of a time named", name, [*_PARTS, *_EPOCH_UNITS], None)
    return _PARTS[name](times).cast(INTEGER)


def duration_texts(durations: pa.Array) -> pa.Array:
    """Each duration as ISO 8601 writes it, such as P1Y2M3DT4H5M6.5S."""
    months, days, micro = (part_of(durations, unit) for unit in ("months", "days", "microseconds"))

    def written(amounts: pa.Array, letter: str) -> pa.Array:
        text = pc.binary_join_element_wise(amounts.cast(STRING), letter, "")
        return pc.if_else(pc.equal(amounts, 0), "", text)

    exact = pc.remainder(micro, 60 * 10**6).cast(pa.decimal128(19, 0)).view(pa.decimal128(19, 6))
    seconds = pc.binary_join_element_wise(exact.cast(STRING), "S", "")
    text = pc.binary_join_element_wise(
        *("P", written(pc.divide(months, 12), "Y"), written(pc.remainder(months, 12), "M")),
        *(written(days, "D"), "T", written(pc.divide(micro, 3600 * 10**6), "H")),
        written(pc.remainder(pc.divide(micro, 60 * 10**6), 60), "M"),
        pc.if_else(pc.equal(exact, 0), "", pc.replace_substring_regex(seconds, r"\.?0*S", "S")),
        "",
    )
    return pc.if_else(pc.equal(text, "PT"), "PT0S", pc.ascii_rtrim(text, "T"))


def _unpacked(durations: pa.Array) -> NDArray[Any]:
    start = durations.offset * _INTERVAL.itemsize
    return np.frombuffer(durations.buffers()[1], _INTERVAL, len(durations), start)
