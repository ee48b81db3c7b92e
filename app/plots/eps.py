"""The two pictures to choose eps by: the k-distance curve and the sweep.

Each has a parameter `eps`, which draws a line where it is set. The explorer moves it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from densigraph.app.plots.theme import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    NOISE,
    RED,
    Run,
    Spec,
    counted,
    figure,
    layer,
    number,
)

_FRAME = {"width": 640, "height": 360, "params": [{"name": "eps", "value": None}]}
_CURVE_POINTS = 300


def k_distance(run: Run, config: Mapping[str, Any]) -> Spec:
    """The sorted curve, with its knee."""
    table, stats, _ = run("kDistance", {**config, "yield": ["distance"]})
    distance, knee = table["distance"].drop_null().to_numpy(), stats["knee"]
    # Even steps along both axes, so that neither the flat part nor the steep one loses its shape.
    heights = np.linspace(0, distance.max(initial=0), _CURVE_POINTS)
    steps = np.linspace(0, len(distance) - 1, _CURVE_POINTS).astype(int)
    ranks = np.union1d(steps, np.searchsorted(distance, heights))[: len(distance)]
    x = number(
        "rank", "nodes, densest first", scale={"nice": False}, axis=_whole(len(distance) - 1)
    )
    y = number("eps", "distance")
    curve = [{"rank": int(rank) + 1, "eps": float(distance[rank])} for rank in ranks]
    layers = [layer(curve, {"type": "line", "color": BLUE, "strokeWidth": 2}, x=x, y=y)]
    caption = f"Too few nodes are in reach for minPts {stats['minPts']}."
    at = []
    if knee is not None:
        caption = f"The knee is at eps {knee:.4g}, for minPts {stats['minPts']}."
        at = [{"rank": int(np.searchsorted(distance, knee, "right")), "eps": knee}]
        label = {"type": "text", "text": "knee", "color": RED, "align": "right", "dx": -8, "dy": -9}
        dot = {"type": "circle", "color": RED, "size": 70, "opacity": 1}
        layers += [layer(at, dot, x=x, y=y), layer(at, label, x=x, y=y)]
    layers.append(_chosen("y"))
    body = {"layer": layers, "usermeta": {"knee": at[0] if at else None}}
    return figure("k-distance curve", [caption], _FRAME | body)


def eps_sweep(run: Run, config: Mapping[str, Any]) -> Spec:
    """The clusters and the share of noise at each eps, with the widest plateau."""
    table, stats, notices = run(
        "epsSweep", {**config, "yield": ["eps", "clusterCount", "noiseCount"]}
    )
    size = stats["nodeCount"] or 1
    rows = [row | {"noise": row["noiseCount"] / size} for row in table.to_pylist()]
    x = number("eps", "eps", scale={"nice": False, "zero": False})
    share = {"format": "%", "orient": "right", "grid": False}
    noise = number("noise", "noise", scale={"domain": [0, 1]}, axis=share)
    counts = {"titleColor": BLUE, "labelColor": BLUE, "orient": "left"}
    counts |= _whole(max(row["clusterCount"] for row in rows))
    clusters = number("clusterCount", "clusters", axis=counts)
    line = {"type": "line", "color": BLUE, "strokeWidth": 2, "interpolate": "step"}
    layers = [
        layer(rows, {"type": "area", "color": NOISE, "opacity": 0.4}, x=x, y=noise),
        layer(rows, line | {"point": len(rows) == 1}, x=x, y=clusters),
        _chosen("x"),
    ]
    caption = "No eps here gives a cluster."
    if (first := stats["plateauFrom"]) is not None:
        last, found = stats["plateauTo"], counted(stats["plateauClusterCount"], "cluster")
        caption = f"The widest plateau has {found}, for eps {first:g} to {last:g}."
        caption = next((each.message for each in notices if each.code == "oneCluster"), caption)
        band = [{"eps": first, "to": last}]
        label = {"type": "text", "text": "plateau", "color": MUTED, "align": "left"}
        layers[:0] = [
            layer(band, {"type": "rect", "color": GREEN, "opacity": 0.12}, x=x, x2={"field": "to"}),
            layer(band, label, x=x, y={"value": -7}),
        ]
    body = {"layer": layers, "resolve": {"scale": {"y": "independent"}}}
    return figure("eps sweep", [caption], _FRAME | body)


def _whole(span: int) -> Spec:
    """An axis with no tick between two whole numbers."""
    return {"format": ",d", "tickCount": min(max(span, 1), 5)}


def _chosen(channel: str) -> Spec:
    """A line at the parameter `eps`, while that is within the picture."""
    within = f"eps != null && inrange(eps, domain('{channel}'))"
    mark = {"type": "rule", "color": INK, "strokeDash": [4, 3], "opacity": {"expr": f"+({within})"}}
    place = {"value": {"expr": f"{within} ? scale('{channel}', eps) : 0"}}
    return layer([{}], mark, **{channel: place})
