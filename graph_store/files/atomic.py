"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def written_whole(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """An empty, hidden file beside `path`, which takes its place if the block ends without error.

    It has the permissions of the file that it replaces. If `durable`, it also survives a loss of
    power, which scratch files need not.
    """
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        partial.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        yield partial
        if durable:
            _sync(partial)
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
        if durable:
            _sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
