"""The nodes where `layout` puts them, coloured by cluster."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.app.plots.theme import (
    INK,
    THEME,
    Found,
    Run,
    Spec,
    colour_of,
    counted,
    figure,
    layer,
    number,
)
from densigraph.app.schema.validation import keys_of
from densigraph.app.spaces.config import DistanceConfig

MOST_DRAWN = 20_000
_MOST_EDGES = 10_000
_MOST_SUBSPACES = 6


def auto_clusters(run: Run, config: Mapping[str, Any]) -> Spec:
    chosen = dict(run("auto", {**config, "limit": 0})[1]["config"])
    if not chosen.get("embed") and "embed" not in config:
        chosen.pop("embed", None)  # long vectors are drawn by it, however they are measured
    return hdbscan_clusters(run, chosen)


def hdbscan_clusters(run: Run, config: Mapping[str, Any]) -> Spec:
    return _clusters(run, "hdbscan", config, [])


def dbscan_clusters(run: Run, config: Mapping[str, Any]) -> Spec:
    return _clusters(run, "dbscan", config, ["pointType"])


def _clusters(run: Run, name: str, config: Mapping[str, Any], more: list[str]) -> Spec:
    table, stats, _ = run(name, {**config, "yield": ["nodeId", "cluster", *more]})
    placed = _layout(run, config, maxNodes=MOST_DRAWN, maxEdges=_MOST_EDGES)
    caption = _summary(stats)
    if stats.get("eps"):
        caption += f" eps {stats['eps']:.4g}, minPts {stats['minPts']}; border nodes are smaller."
    return figure(name.upper(), [caption, *_sampling(placed)], _panel(placed, table, 720, 520))


def subclu_clusters(run: Run, config: Mapping[str, Any]) -> Spec:
    """A panel for each of the subspaces with the most dimensions, then the most nodes."""
    table, stats, _ = run("subclu", {**config, "yield": ["nodeId", "cluster", "subspace"]})
    cluster = table["cluster"].to_numpy()
    numbers, firsts, sizes = np.unique(cluster, return_index=True, return_counts=True)
    held: dict[tuple[Any, ...], list[int]] = {}
    for place, subspace in enumerate(table["subspace"].take(firsts).to_pylist()):
        if subspace:
            held.setdefault(tuple(subspace), []).append(place)
    shown = sorted(held, key=lambda subspace: (-len(subspace), -sizes[held[subspace]].sum()))
    del shown[_MOST_SUBSPACES:]
    panels = []
    for subspace in shown or [()]:
        most = MOST_DRAWN // max(len(shown), 1)
        placed = _layout(run, config, maxNodes=most, subspace=list(subspace) or None)
        members = table.filter(np.isin(cluster, numbers[held.get(subspace, [])]))
        title = {"text": ", ".join(map(str, subspace)), "fontSize": 13, "limit": 340, "offset": 8}
        panels.append(_panel(placed, members, 360, 300) | {"title": title | {"frame": "group"}})
    captions = [f"{_summary(stats)} {counted(len(held), 'subspace')}.", *_sampling(placed)]
    if len(held) > len(shown):
        captions.append(f"These are the {len(shown)} with the most dimensions, then nodes.")
    return figure("SUBCLU", captions, {"concat": panels, "columns": 2, "spacing": 32})


def _layout(run: Run, config: Mapping[str, Any], **own: Any) -> Found:
    distance = {key: config[key] for key in keys_of(DistanceConfig) if key in config}
    distance.pop("partitionBy", None)  # the groups share one frame
    return run("layout", distance | own | {"yield": ["nodeId", "x", "y", "isVia", "links"]})


def _summary(stats: Mapping[str, Any]) -> str:
    clusters, nodes = counted(stats["clusterCount"], "cluster"), counted(stats["nodeCount"], "node")
    noise = f"{stats['noiseCount']:,} noise, in grey" if stats["noiseCount"] else "no noise"
    return f"{clusters} among {nodes}; {noise}."


def _sampling(placed: Found) -> list[str]:
    return [notice.message for notice in placed[2] if notice.code == "sampled"]


def _panel(placed: Found, labels: pa.Table, width: int, height: int) -> Spec:
    nodes, stats, _ = placed
    labels = labels.take(pc.index_in(nodes["nodeId"], labels["nodeId"].combine_chunks()))
    cluster = labels["cluster"].fill_null(-1).to_numpy()
    places = np.column_stack([nodes["x"].to_numpy(), nodes["y"].to_numpy()])
    scale = np.where(cluster < 0, THEME["smaller"]["noise"], 1.0)
    if "pointType" in labels.column_names:
        scale[np.asarray(pc.equal(labels["pointType"], "border"))] = THEME["smaller"]["border"]
    sizes = THEME["radius"]
    radius = np.interp(np.log(len(nodes) or 1), np.log(sizes["nodes"]), sizes["pixels"])
    radius *= np.sqrt(width / 720)
    colours = np.array([colour_of(number) for number in range(-1, cluster.max(initial=0) + 1)])
    marks = {
        "x": places[:, 0],
        "y": places[:, 1],
        "area": np.round((2 * radius * scale) ** 2, 1),
        "colour": np.where(nodes["isVia"].to_numpy(), "white", colours[cluster + 1]),
    }
    rows = pa.table(marks).take(np.argsort(cluster >= 0, kind="stable")).to_pylist()
    axes = _axes(places, stats, width, height)
    dot = {"type": "circle", "opacity": 1 if len(nodes) < 2000 else 0.8}
    if stats["kind"] == "graph":
        dot |= {"stroke": THEME["edge"], "strokeWidth": 0.08 * radius}
    looks = {"size": number("area", scale=None), "color": {"field": "colour", "scale": None}}
    layers = [_edges(nodes, places, axes), layer(rows, dot, **axes, **looks)]
    if len(nodes) <= THEME["mostNamed"]:
        mark = {"type": "text", "dy": -radius - 8, "limit": 120}
        named = nodes.select(["x", "y", "nodeId"]).to_pylist()
        layers.append(layer(named, mark, **axes, text={"field": "nodeId"}))
    return {"width": width, "height": height, "layer": layers + _numbers(places, cluster, axes)}


def _axes(places: Floats, stats: Mapping[str, Any], width: int, height: int) -> Spec:
    low, high = (places.min(axis=0), places.max(axis=0)) if len(places) else np.zeros((2, 2))
    half = 0.56 * np.where(high > low, high - low, 1.0)
    if stats["aspect"]:
        frame = np.array([width, height / stats["aspect"]])
        half = frame * (half / frame).max()
    domains = np.column_stack([(low + high) / 2 - half, (low + high) / 2 + half]).tolist()
    return {
        name: number(name, title, scale={"domain": domain, "nice": False, "zero": False})
        | ({} if title else {"axis": None})
        for name, title, domain in zip("xy", (stats["xAxis"], stats["yAxis"]), domains, strict=True)
    }


def _edges(nodes: pa.Table, places: Floats, axes: Spec) -> Spec:
    links = nodes["links"].combine_chunks()
    start, end = places[pc.list_parent_indices(links)], places[links.flatten()]
    rows = pa.table([*start.T, *end.T], names=["x", "y", "x2", "y2"]).to_pylist()
    opacity = float(np.clip(10 / np.sqrt(len(rows) or 1), 0.15, 0.6))
    mark = {"type": "rule", "color": THEME["edge"], "opacity": opacity}
    return layer(rows, mark, **axes, x2={"field": "x2"}, y2={"field": "y2"})


def _numbers(places: Floats, cluster: Longs, axes: Spec) -> list[Spec]:
    """Colour is never the only cue: a large cluster has its number on its most central node.

    The number stands above a cluster that it would hide.
    """
    rows: list[Spec] = []
    wide, tall = (np.ptp(axes[name]["scale"]["domain"]) / 30 for name in "xy")
    for each in np.unique(cluster[(cluster >= 0) & (cluster < THEME["mostNumbered"])]).tolist():
        own = places[cluster == each]
        x, y = own[np.hypot(*(own - own.mean(axis=0)).T).argmin()].tolist()
        if np.ptp(own[:, 0]) < 2 * wide and np.ptp(own[:, 1]) < 2 * tall:
            y = float(own[:, 1].max() + tall)
        if all(abs(x - row["x"]) > wide or abs(y - row["y"]) > tall for row in rows):
            rows.append({"x": x, "y": y, "cluster": each, "colour": colour_of(each)})
    disc = {"type": "point", "size": 380, "fill": "white", "opacity": 1, "strokeWidth": 2}
    text = {"type": "text", "fontWeight": "bold", "color": INK}
    return [
        layer(rows, disc, **axes, stroke={"field": "colour", "scale": None}),
        layer(rows, text, **axes, text={"field": "cluster"}),
    ]
