"""Copying a data folder while a server uses it."""

import tempfile
from contextlib import closing, suppress
from pathlib import Path

from densigraph.graph_store.database import FILE_NAME, connect, explained
from densigraph.graph_store.errors import FolderUnusable
from densigraph.graph_store.files.atomic import written_whole
from densigraph.graph_store.schema import damaged_graphs, format_of

_UNFINISHED = "unfinished-"
"""The start of the name of the folder that marks a backup until it is whole."""


def backup(folder: Path, destination: Path) -> None:
    """Copy all graphs, as of one moment, into a new or empty folder. Writers do not wait.

    The copy is a data folder: to restore, serve it. One that was cut short is refused as such.
    If a graph does not match its checksum, the copy is kept and an error names that graph.
    """
    source = folder / FILE_NAME
    try:
        if not source.is_file():
            refuse_unfinished(folder)
            raise FolderUnusable(f"{folder} is not a data folder: it has no {FILE_NAME}.")
        destination.mkdir(mode=0o700, parents=True, exist_ok=True)
        marks = list(destination.iterdir())  # A backup that failed may be tried again.
        if not all(mark.name.startswith(_UNFINISHED) for mark in marks):
            raise FolderUnusable(f"{destination} is not empty. Back up to a new folder.")
        marks.append(Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=destination)))
        with written_whole(destination / FILE_NAME) as copy:
            damaged = _copy(source, copy)
        for mark in marks:
            with suppress(OSError):
                mark.rmdir()
    except OSError as error:
        raise FolderUnusable(f"Cannot back up {folder} to {destination}: {error}.") from error
    if damaged:
        raise FolderUnusable(
            f"These graphs are damaged, and so are their copies: {', '.join(map(repr, damaged))}. "
            f"Keep your older backups. Any other graphs are whole in {destination}."
        )


def refuse_unfinished(folder: Path) -> None:
    """Refuse a folder that holds the start of a backup and no graphs."""
    with suppress(OSError):  # Opening the folder will say what is wrong with it.
        if not (folder / FILE_NAME).exists() and any(folder.glob(f"{_UNFINISHED}*")):
            raise FolderUnusable(
                f"{folder} holds a backup that did not finish. Use another, and delete this one."
            )


def _copy(source: Path, copy: Path) -> list[str]:
    """Copy the file without its free pages, and give the names of the copy's damaged graphs."""
    with explained(source):
        with closing(connect(source, "ro")) as sql:
            format_of(sql, source)
            sql.execute("VACUUM INTO ?", (str(copy.absolute()),))
        with closing(connect(copy, "ro")) as sql:
            has_checksums = format_of(sql, copy) > 1
            return damaged_graphs(sql) if has_checksums else []
