"""The outcomes as a Markdown table and as a chart."""

import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import Outcome

HEADER = (
    "| work | cell | ours | peak MB | against | theirs | ratio | target | same answer |\n"
    "|---|---|--:|--:|---|--:|--:|--:|---|"
)
_COLUMN_COUNT = 9
_CHARTED = ("HDBSCAN", "HDBSCAN, against a tree", "DBSCAN")


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def _ratio(ratio: float) -> str:
    return f"{ratio:.0f}" if ratio >= 100 else f"{ratio:#.3g}"


def _judged(outcome: Outcome) -> str:
    ratio = ("" if outcome.peer_finished else "over ") + _ratio(outcome.ratio)
    return f"**{ratio}, missed**" if outcome.missed else ratio


def _cells(outcome: Outcome) -> list[str]:
    return [
        outcome.group,
        outcome.name,
        _duration(outcome.seconds),
        "" if outcome.peak_mb is None else f"{outcome.peak_mb:.0f}",
        outcome.peer,
        ("" if outcome.peer_finished else "over ") + _duration(outcome.peer_seconds),
        _judged(outcome),
        f"{outcome.target:.2g}" if outcome.target else "",
        {None: "", True: "yes", False: "**NO**"}[outcome.agrees],
    ]


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def row(outcome: Outcome) -> str:
    return _line(_cells(outcome))


def publish(outcomes: Sequence[Outcome], page: Path, avx2: bool) -> None:
    """Replace the page's table, or else only its column for AVX2, which is kept otherwise."""
    text = page.read_text()
    old_table = re.findall(r"(?m)^\| work \|.*\n(?:\|.*\n)*", text)[0]
    rows = {}
    for line in old_table.splitlines()[2:]:
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        rows[cells[0], cells[1]] = cells
    narrow = {key: cells[_COLUMN_COUNT:] for key, cells in rows.items()}
    if avx2:
        narrow = {(outcome.group, outcome.name): [_judged(outcome)] for outcome in outcomes}
    else:
        rows = {(outcome.group, outcome.name): _cells(outcome) for outcome in outcomes}
    lines = [f"{HEADER.splitlines()[0]} ratio on AVX2 |", f"{HEADER.splitlines()[1]}--:|"]
    for key, cells in rows.items():
        lines.append(_line([*cells[:_COLUMN_COUNT], *(narrow.get(key) or [""])]))
    page.write_text(text.replace(old_table, "\n".join(lines) + "\n"))


def draw(outcomes: Sequence[Outcome], file: Path) -> None:
    """Chart the ratio of each cell on points that has a target."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "0", "font.size": 10})
    figure = Figure((8, 3.2), layout="constrained")
    axes = figure.subplots()
    for missed, colour, marker in ((False, "#0072B2", "o"), (True, "#D55E00", "X")):
        dots = [
            (outcome.ratio, _CHARTED.index(outcome.group) + (place % 5 - 2) * 0.08)
            for place, outcome in enumerate(outcomes)
            if outcome.group in _CHARTED and outcome.target and outcome.missed == missed
        ]
        label = "target missed" if missed else "target met"
        axes.scatter(
            *zip(*dots or [(None, None)], strict=True),
            30,
            colour,
            marker,
            label=label,
            alpha=0.8,
            lw=0,
        )
    axes.axvline(1, color="#444", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(_CHARTED)), _CHARTED)
    axes.set_ylim(len(_CHARTED) - 0.5, -0.5)
    axes.set_xlabel("Speed against the fastest peer, on points. Each dot is a cell with a target.")
    axes.grid(axis="x", color="#ddd")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(file, metadata={"Date": None, "Creator": None})
