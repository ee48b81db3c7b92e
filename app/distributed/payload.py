"""Values packed for another machine, so that its kernels take them with no new compile."""

import io
import pickle
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

from densigraph.algorithms.workers import Workers

Arrays = list[NDArray[Any]]


class Payload:
    """A pickle with its arrays beside it, which Dask sends without copying.

    A kernel goes by name, since one that numba pickles is compiled again where it arrives.
    """

    def __init__(self, value: object, resident: "Payload | None" = None) -> None:
        """The arrays of `resident` are only referred to, and it is needed to open this one."""
        frame = io.BytesIO()
        packer = _Packer(frame, resident.arrays if resident else [])
        packer.dump(value)
        self.frame = frame.getvalue()
        self.arrays: Arrays = packer.arrays
        self._copy: Any = None

    def __sizeof__(self) -> int:
        return len(self.frame) + sum(array.nbytes for array in self.arrays)

    def __getstate__(self) -> dict[str, Any]:
        return {"frame": self.frame, "arrays": self.arrays, "_copy": None}

    def open(self) -> Any:
        """The value, on the payload's own arrays."""
        return _Unpacker(self.frame, self._usable(), []).load()

    def copy(self, resident: "Payload") -> Any:
        """This machine's copy to write into. The payload stays as it came, to be passed on."""
        if self._copy is None:
            own = [array.copy("K") for array in self.arrays]
            self._copy = _Unpacker(self.frame, own, resident._usable()).load()
        return self._copy

    def _usable(self) -> Arrays:
        """To numba, an unaligned or read-only array is of another type."""
        self.arrays = [np.require(array, requirements=["A", "W"]) for array in self.arrays]
        return self.arrays


class _Packer(pickle.Pickler):
    def __init__(self, frame: io.BytesIO, held: Arrays) -> None:
        super().__init__(frame)
        self.arrays: Arrays = []
        self._places = {id(array): ("held", place) for place, array in enumerate(held)}

    def persistent_id(self, part: Any) -> tuple[str, object] | None:
        if isinstance(part, np.ndarray):
            if id(part) not in self._places:
                self._places[id(part)] = "own", len(self.arrays)
                self.arrays.append(part)
            return self._places[id(part)]
        if isinstance(part, Workers):
            return "workers", None
        return ("kernel", f"{part.__module__}:{part.__name__}") if is_jitted(part) else None


class _Unpacker(pickle.Unpickler):
    def __init__(self, frame: bytes, own: Arrays, held: Arrays) -> None:
        super().__init__(io.BytesIO(frame))
        self._arrays = {"own": own, "held": held}

    def persistent_load(self, reference: tuple[str, Any]) -> object:
        kind, key = reference
        if kind == "workers":
            return Workers()
        return resolve_name(key) if kind == "kernel" else self._arrays[kind][key]
