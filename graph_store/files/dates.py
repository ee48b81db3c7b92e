"""Columns of dates and times, as people and programs write them."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.values import TIMESTAMP, parsed_times

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/ ]|\. ?)"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/ ]|[.,] ?)(?P<third>\d{1,4})"
    r"(?:(?:t|,? +)(?P<hour>\d{1,2})(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?$"
)


def timestamps(
    column: pa.Array | pa.ChunkedArray, day_first: bool | None = None, timezone: str = "UTC"
) -> pa.Array | pa.ChunkedArray | None:
    """The cells as timestamps, or None unless there is just one way to read them all.

    ISO 8601 times are in `timezone` if none has its own. `day_first` settles 01/02/2024, and lets
    a year have two digits.
    """
    with suppress(pa.ArrowInvalid):  # failing is slow, so the first cell is tried first
        column[:1].cast(TIMESTAMP)
        return column.cast(TIMESTAMP)
    with suppress(pa.ArrowInvalid):
        column[:1].cast(pa.timestamp("us"))
        local = column.cast(pa.timestamp("us"))
        return pc.assume_timezone(local, timezone, ambiguous="earliest").cast(TIMESTAMP)
    distinct = column.unique().drop_null()
    parts = pc.extract_regex(pc.ascii_lower(distinct), _DATE)
    if parts.null_count or not len(parts):
        return None
    first, second, third, *clock = parts.flatten()
    orders = [(third, second, first), (third, first, second)]
    if day_first is not None and _all(pc.and_(*map(pc.ascii_is_decimal, (first, second)))):
        orders = orders[:1] if day_first else orders[1:]
    if _all(pc.match_substring_regex(distinct, r"^\d{4}([-/]|\.\d\d\.\d\d)")):
        orders = [(first, second, third)]  # but 2024.1.5 is a version
    short_years = day_first is not None or _all(pc.ascii_is_alpha(second))  # as in 1-Feb-24
    time = _time_of_day(*clock)
    readings = [
        parsed_times(pc.binary_join_element_wise(_iso_date(*order, short_years), time, "T"))
        for order in orders
    ]
    valid = [reading for reading in readings if reading is not None]
    if not valid or valid[0] != valid[-1]:
        return None
    return valid[0].take(pc.index_in(column, distinct))


def _all(mask: pa.Array) -> bool:
    return bool(pc.all(mask).as_py())


def _iso_date(year: pa.Array, month: pa.Array, day: pa.Array, short_years: bool) -> pa.Array:
    if short_years:  # as POSIX has it, 69 is 1969 and 68 is 2068
        year = pc.replace_substring_regex(year, r"^(69|[7-9]\d)$", r"19\1")
        year = pc.replace_substring_regex(year, r"^(\d\d)$", r"20\1")
    named = pa.array(_MONTH_NUMBERS.values()).take(
        pc.index_in(month, pa.array(list(_MONTH_NUMBERS)))
    )
    month, day = (pc.ascii_lpad(part, 2, "0") for part in (pc.coalesce(named, month), day))
    return pc.binary_join_element_wise(year, month, day, "-")


def _time_of_day(hour: pa.Array, rest: pa.Array, half: pa.Array, zone: pa.Array) -> pa.Array:
    """Such as `15:04Z`, from `3`, `:04`, `pm` and `utc`. With no parts it is midnight."""
    hours = pc.ascii_lpad(hour, 1, "0").cast(pa.int64())
    is_twelve = pc.and_(pc.equal(hours, 12), pc.not_equal(half, ""))
    hours = pc.add(pc.if_else(is_twelve, 0, hours), pc.if_else(pc.equal(half, "pm"), 12, 0))
    zone = pc.replace_substring_regex(zone, "^[a-z]+$", "Z")
    return pc.binary_join_element_wise(
        pc.ascii_lpad(hours.cast(pa.string()), 2, "0"), rest, zone, ""
    )
