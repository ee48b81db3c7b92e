"""Copying a data folder while a server uses it."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from densigraph.graph_store.database import FILE_NAME, connect, explained
from densigraph.graph_store.errors import FolderUnusable
from densigraph.graph_store.schema import format_of


def backup(folder: Path, destination: Path) -> None:
    """Copy all graphs, as of one moment, into a new or empty folder. Writers do not wait.

    The copy is a data folder: to restore, serve it. It appears whole or not at all.
    """
    source = folder / FILE_NAME
    try:
        if not source.is_file():
            raise FolderUnusable(f"{folder} is not a data folder: it has no {FILE_NAME}.")
        destination.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(destination.iterdir()):
            raise FolderUnusable(f"{destination} is not empty. Back up to a new folder.")
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=destination) as scratch:
            _copy(source, Path(scratch, FILE_NAME))
            Path(scratch, FILE_NAME).rename(destination / FILE_NAME)
        _sync(destination)
    except OSError as error:
        raise FolderUnusable(f"Cannot back up {folder} to {destination}: {error}.") from error


def _copy(source: Path, copy: Path) -> None:
    with explained(source), closing(connect(source, "ro")) as reader:
        format_of(reader, source)
        with closing(connect(copy, "rwc")) as writer:
            reader.backup(writer)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
