"""Records from each task of one stage to each of the next, through files that all can reach."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.partitions.exchange import Records
from densigraph.graph_store.files.atomic import written_whole


class FileExchange(NamedTuple):
    """An `Exchange`. A sender's file holds where each receiver's records begin, then the records.

    It appears only when complete, so that its task may die or be run twice.
    """

    stem: Path
    fields: np.dtype[np.void]
    senders: int
    receivers: int

    def send(self, sender: int, receiver: NDArray[Any], **columns: NDArray[Any] | int) -> None:
        records = np.empty(len(receiver), self.fields)
        for name, values in columns.items():
            records[name] = values
        order = np.argsort(receiver.astype(np.min_scalar_type(self.receivers)), kind="stable")
        starts = np.append(0, np.bincount(receiver, minlength=self.receivers).cumsum())
        path = Path(f"{self.stem}-{sender}")
        with written_whole(path, durable=False) as partial, partial.open("wb") as file:
            file.write(starts.astype(np.int64).data)
            file.write(records.take(order).view(np.uint8).data)

    def receive(self, receiver: int) -> Records:
        received, width = bytearray(), self.fields.itemsize
        for sender in range(self.senders):
            with open(f"{self.stem}-{sender}", "rb") as file:  # noqa: PTH123, as a Path costs more
                file.seek(8 * receiver)
                start, stop = np.frombuffer(file.read(16), np.int64).tolist()
                file.seek(8 * (self.receivers + 1) + start * width)
                received += file.read((stop - start) * width)
        return np.frombuffer(received, self.fields)


class ScratchFolder(NamedTuple):
    """A `Scratch`: an empty folder that all machines reach by one path."""

    path: Path

    def exchange(
        self, name: str, fields: np.dtype[np.void], senders: int, receivers: int
    ) -> FileExchange:
        return FileExchange(self.path / name, fields, senders, receivers)
