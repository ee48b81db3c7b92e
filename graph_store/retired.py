"""The memory that only old snapshots keep, such as that of a slow reader or a long run."""

import weakref
from collections.abc import Iterator

from densigraph.graph_store.column import Column
from densigraph.graph_store.entries import Difference, Entry

_WORTH_COUNTING = 1 << 16


class Retired:
    """Counts the large parts that have left the store, until their last holder lets them go."""

    def __init__(self) -> None:
        self._sizes: dict[int, int] = {}

    @property
    def nbytes(self) -> int:
        return sum(self._sizes.copy().values())

    def add(self, change: Difference) -> None:
        """Count the parts of each old entry that the one in its place does not share."""
        for entry, successor in change.changed.values():
            if entry is None:
                continue
            shared = successor.layers if isinstance(successor, Column) else ()
            for part, size in _parts(entry):
                if size >= _WORTH_COUNTING and part not in shared:
                    self._sizes[id(part)] = size
                    weakref.finalize(part, self._sizes.pop, id(part), None)


def _parts(entry: Entry) -> Iterator[tuple[object, int]]:
    """The objects that hold an entry's memory, each with its own share in bytes."""
    if isinstance(entry, Column):
        yield from ((layer, layer.nbytes + layer.keys.nbytes) for layer in entry.layers)
        yield entry, entry.copy_bytes
    else:
        yield entry, entry.nbytes
