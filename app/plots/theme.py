"""What the pictures share. The explorer's scatter reads the same colours and sizes.

The clusters' colours are Okabe and Ito's and then Paul Tol's, made for colour-blind readers.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from densigraph.app.schema.models import Notice

Spec = dict[str, Any]
"""A Vega-Lite chart, or a part of one."""
Found = tuple[pa.Table, dict[str, Any], list[Notice]]
Run = Callable[[str, Mapping[str, Any]], Found]
"""Gives the rows, stats and notices of a procedure, by its name and config."""

THEME_FILE = Path(__file__).with_name("theme.json")
THEME = json.loads(THEME_FILE.read_text("utf-8"))
INK, MUTED, NOISE = THEME["ink"], THEME["muted"], THEME["noise"]
BLUE, _, GREEN, _, _, RED, *_ = THEME["clusters"]

_CONFIG = {
    "aria": False,  # a label on each of thousands of marks helps no one
    "font": "Liberation Sans, Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 16,
        "offset": 16,
        "subtitleColor": MUTED,
        "subtitleFontSize": 12,
        "subtitlePadding": 6,
    },
    "axis": {
        "domain": False,
        "gridColor": THEME["grid"],
        "labelColor": MUTED,
        "labelFontSize": 11,
        "labelPadding": 6,
        "tickCount": 5,
        "ticks": False,
        "tickColor": NOISE,
        "labelOverlap": True,
        "titleColor": MUTED,
        "titleFontWeight": "normal",
        "titleLimit": 400,
        "titlePadding": 8,
    },
    "text": {"color": INK, "fontSize": 11},
}


def colour_of(cluster: int) -> str:
    colours: list[str] = THEME["clusters"]
    return NOISE if cluster < 0 else colours[cluster % len(colours)]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def number(field: str, title: str | None = None, **more: Any) -> Spec:
    """The encoding of a numeric field."""
    return {"field": field, "type": "quantitative", "title": title, **more}


def layer(rows: list[dict[str, Any]], mark: Spec, **encoding: Any) -> Spec:
    return {"data": {"values": rows}, "mark": mark, "encoding": encoding}


def figure(title: str, captions: list[str], body: Spec) -> Spec:
    """A whole picture."""
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "title": {"text": title, "subtitle": captions},
        "background": "white",
        "padding": 20,
        "config": _CONFIG,
        **body,
    }
