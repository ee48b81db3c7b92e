"""The condensed tree as icicles: a branch is as wide as the nodes still in it at that distance."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.app.plots.theme import NOISE, Run, Spec, colour_of, figure, layer, number

_MOST_CLUSTERS = 50
_MOST_BRANCHES = 30
_STEPS = 32
_ROOM = 1.6
"""How much wider than a branch its slot is."""
_ROOT_RISE = 1.3
"""A root has no birth, so it is drawn from this far above its first loss."""


def condensed_tree(run: Run, config: Mapping[str, Any]) -> Spec:
    """The largest clusters and branches. The chosen clusters have their colours and numbers."""
    columns = ["parent", "lambda", "size", "cluster"]
    table, stats, _ = run("condensedTree", {**config, "yield": columns})
    parent, density, size, cluster = (table[name].fill_null(-1).to_numpy() for name in columns)
    count = stats["branchCount"]
    icicle = _icicles(parent[:count], size[:count], cluster[:count])
    shown = np.unique(icicle[icicle >= 0]).tolist()
    left_by = icicle[parent]
    above = {branch: int(left_by[branch]) for branch in shown}
    left_by[:count][left_by[:count] == icicle[:-1]] = -1  # it goes on as the same icicle
    middle, holder = _middles(above, size), {-1: -1}
    outlines: list[Spec] = []
    forks, labels = [], []
    for branch in shown:
        chosen, leaving = int(cluster[branch]), np.flatnonzero(left_by == branch)
        holder[branch], exits = max(chosen, holder[above[branch]]), 1 / density[leaving]
        top = float(1 / density[branch] if above[branch] >= 0 else _ROOT_RISE * exits.max())
        style = {
            "branch": branch,
            "colour": colour_of(holder[branch]),
            "opacity": 1 if chosen >= 0 else 0.5,
        }
        outlines += [style | at for at in _outline(middle[branch], top, exits, size[leaving])]
        if above[branch] >= 0:
            forks.append({"distance": top, "left": middle[above[branch]], "right": middle[branch]})
        if chosen >= 0:
            labels.append({"distance": top, "left": middle[branch], "cluster": chosen})
    caption = "A branch is as wide as its nodes. The chosen clusters are in colour."
    if stats["clusterCount"] > len(labels):
        caption += f" Shown are {len(labels)} of the {stats['clusterCount']:,}."
    if not count:
        caption = "There is no branch: no group has minClusterSize nodes."
    layers = _layers(outlines, forks, _uncrowded(labels, outlines))
    return figure("Condensed tree", [caption], {"width": 640, "height": 360, "layer": layers})


def _icicles(parent: Longs, size: Longs, cluster: Longs) -> Longs:
    """For each branch, and last for none, the first branch of its icicle; -1 if it is not drawn.

    The largest clusters and branches are drawn, with all above them. Where only one child is
    drawn, it continues its parent's icicle, so that a deep tree is still a few shapes.
    """
    largest = np.argsort(-size, kind="stable")[:_MOST_BRANCHES]
    clusters = np.flatnonzero((cluster >= 0) & (cluster < _MOST_CLUSTERS))
    drawn: dict[int, int] = {}
    for branch in np.append(largest, clusters).tolist():
        while branch >= 0 and branch not in drawn:
            drawn[branch] = int(parent[branch])
            branch = drawn[branch]
    child_count = Counter(drawn.values())
    icicle = np.full(len(parent) + 1, -1)
    for branch, above in sorted(drawn.items()):  # parents come first
        is_same = above >= 0 and child_count[above] == 1 and max(cluster[[above, branch]]) < 0
        icicle[branch] = icicle[above] if is_same else branch
    return icicle


def _middles(parent: dict[int, int], size: Longs) -> dict[int, float]:
    """Each branch's place across: the middle of a slot that fits it, and its children's slots."""
    gap = 0.01 * size.max(initial=0)
    slot: dict[int, float] = {}
    below: dict[int, float] = defaultdict(float)
    for branch in reversed(parent):  # parents come first
        slot[branch] = float(max(below[branch], _ROOM * size[branch] + gap))
        below[parent[branch]] += slot[branch]
    free, middle = {-1: 0.0}, {}
    for branch in parent:
        middle[branch] = free[parent[branch]] + slot[branch] / 2
        free[parent[branch]] += slot[branch]
        free[branch] = middle[branch] - below[branch] / 2
    return middle


def _outline(middle: float, top: float, exits: Floats, sizes: Longs) -> list[dict[str, float]]:
    """The corners of one icicle, from the top down."""
    levels = np.unique(exits)[::-1]
    is_stepped = len(levels) <= _STEPS
    if not is_stepped:
        levels = np.geomspace(levels[0], levels[-1], _STEPS)
        levels[-1] = exits.min()
    tops = np.append(top, levels[:-1])
    corners: list[dict[str, float]] = []
    for upper, lower in zip(tops.tolist(), levels.tolist(), strict=True):
        half = float(sizes[exits <= lower].sum()) / 2
        corners += [
            {"distance": distance, "left": middle - half, "right": middle + half}
            for distance in ((upper, lower) if is_stepped or not corners else (lower,))
        ]
    return corners


def _uncrowded(labels: list[Spec], outlines: list[Spec]) -> list[Spec]:
    """Without the numbers that would run into a larger cluster's."""
    room = max((corner["right"] for corner in outlines), default=0) / 36
    kept: list[Spec] = []
    for label in sorted(labels, key=lambda label: label["cluster"]):
        if all(abs(label["left"] - other["left"]) > room for other in kept):
            kept.append(label)
    return kept


def _layers(outlines: list[Spec], forks: list[Spec], labels: list[Spec]) -> list[Spec]:
    x = number("left", axis=None, scale={"nice": False, "zero": False, "padding": 8})
    scale = {"type": "log", "nice": False, "padding": 10}
    y = number(
        "distance",
        "distance, 1/λ",
        scale=scale,
        axis={"format": ",~g", "grid": False, "ticks": True},
    )
    across = {"x": x, "x2": {"field": "right"}, "y": y}
    return [
        layer(forks, {"type": "rule", "color": NOISE}, **across),
        layer(
            outlines,
            {"type": "area", "orient": "horizontal", "order": False},
            **across,
            detail={"field": "branch"},
            color={"field": "colour", "scale": None},
            opacity=number("opacity", scale=None),
        ),
        layer(
            labels,
            {"type": "text", "dy": -7, "fontWeight": "bold"},
            x=x,
            y=y,
            text={"field": "cluster"},
        ),
    ]
