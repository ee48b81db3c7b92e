"""`densigraph backup`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from densigraph.app.schema.settings import load_settings
from densigraph.graph_store.backup import backup as copy_graphs


def backup(
    destination: Annotated[Path, Argument(help="A new or empty folder.")],
    data_dir: Annotated[
        Path | None, Option(help="The folder to copy.", show_default="your data folder")
    ] = None,
) -> None:
    """Copy all graphs as of one moment, even while they are being served and written."""
    folder = load_settings(data_dir=data_dir).data_dir
    copy_graphs(folder, destination)
    echo(f"Copied {folder}. To restore: densigraph serve --data-dir {destination}")
