"""Records from each task of one stage to each of the next, through files that all can reach."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """A file that appears only when complete, so that its task may die or be run twice."""
    partial = path.with_name(f".{uuid4().hex}.partial")
    with partial.open("wb") as file:
        yield file
    partial.replace(path)


class Exchange(NamedTuple):
    """A sender's file holds where each receiver's records begin, and then the records."""

    stem: Path
    fields: np.dtype[np.void]
    senders: int
    receivers: int

    def send(self, sender: int, receiver: NDArray[Any], **columns: NDArray[Any] | int) -> None:
        """Write all of one sender's records: each has a `receiver`, and a value in each column."""
        records = np.empty(len(receiver), self.fields)
        for name, values in columns.items():
            records[name] = values
        order = np.argsort(receiver.astype(np.min_scalar_type(self.receivers)), kind="stable")
        starts = np.append(0, np.bincount(receiver, minlength=self.receivers).cumsum())
        with written_whole(Path(f"{self.stem}-{sender}")) as file:
            file.write(starts.astype(np.int64).data)
            file.write(records.take(order).view(np.uint8).data)

    def receive(self, receiver: int) -> Records:
        """One receiver's records, in the order of their senders."""
        received, width = bytearray(), self.fields.itemsize
        for sender in range(self.senders):
            with open(f"{self.stem}-{sender}", "rb") as file:  # noqa: PTH123, as a Path costs more
                file.seek(8 * receiver)
                start, stop = np.frombuffer(file.read(16), np.int64).tolist()
                file.seek(8 * (self.receivers + 1) + start * width)
                received += file.read((stop - start) * width)
        return np.frombuffer(received, self.fields)
