"""`densigraph cluster --plot`: the picture of a result, as a file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from densigraph.algorithms.workers import Workers
from densigraph.app.cli import files
from densigraph.app.plots.registry import PICTURES, picture_of
from densigraph.app.plots.render import PlotFormat, render
from densigraph.app.schema.errors import Refusal
from densigraph.app.service.runner import Runner
from densigraph.graph_store.snapshot import Snapshot

PlotFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help=f"Draw it too, as .svg or .png. For {', '.join(PICTURES)}."),
]

_FORMATS: Mapping[str, PlotFormat] = {".svg": "svg", ".png": "png"}


def check_plot(path: Path, procedure: str, inputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, a picture that could not be made."""
    if path.suffix.lower() not in _FORMATS:
        raise Refusal(f"--plot names a file that ends in .svg or .png, not {path}.")
    if procedure not in PICTURES:
        raise Refusal(f"{procedure} has no picture. --plot is for {', '.join(PICTURES)}.")
    files.check_destination(path, inputs)


def save_plot(
    path: Path,
    procedure: str,
    config: Mapping[str, Any],
    graph: Snapshot,
    runner: Runner,
    workers: Workers,
) -> None:
    spec = picture_of(
        procedure, config, lambda each, its: runner.call(graph, each, "run", its, workers)
    )
    image = render(spec, _FORMATS[path.suffix.lower()], lambda: workers.phase("drawing", 0.95, 1))
    files.save(path, [image])
