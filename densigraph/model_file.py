"""A model as one file, for the library and the command. Reading one runs no code from it.

The file is a zip archive. `model.json` holds `kind`, `description` and `arrays`, which maps the
name of each array to its member: a `.npy` file, or for an Arrow array an IPC stream.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import numpy as np

from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.models.stored import check_format

Kind = Literal["estimator", "command"]

_INDEX = "model.json"
_READERS = {"estimator": "an estimator's load() in Python", "command": "the densigraph command"}


def write_model(
    path: Path, kind: Kind, description: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    members = {
        name: f"{number}.npy" if isinstance(array, np.ndarray) else f"{number}.arrow"
        for number, (name, array) in enumerate(arrays.items())
    }
    index = {"kind": kind, "description": description, "arrays": members}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index))
        for name, array in arrays.items():
            with archive.open(members[name], "w", force_zip64=True) as file:
                if isinstance(array, np.ndarray):
                    np.save(file, array, allow_pickle=False)
                else:
                    _write_arrow(file, array)


def read_model(path: Path, kind: Kind) -> tuple[dict[str, Any], dict[str, Any]]:
    """The description and the arrays. A damaged or foreign file raises `InvalidInput`."""
    try:
        with zipfile.ZipFile(path) as archive:
            index = json.loads(archive.read(_INDEX))
            if index["kind"] != kind:
                raise InvalidInput(f"{path} is a model for {_READERS[index['kind']]}.")
            check_format(index["description"])
            arrays = {name: _read(archive, member) for name, member in index["arrays"].items()}
    except InvalidInput:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        NotImplementedError,
    ) as error:
        raise InvalidInput(f"{path} is not a Densigraph model, or is damaged: {error}") from None
    return index["description"], arrays


def _write_arrow(file: Any, array: Any) -> None:
    import pyarrow as pa  # which the library does without

    batch = pa.record_batch({"value": array})
    with pa.ipc.new_stream(file, batch.schema) as writer:
        writer.write_batch(batch)


def _read(archive: zipfile.ZipFile, member: str) -> Any:
    content = archive.read(member)  # whole, so that its checksum is tested before it is believed
    if member.endswith(".npy"):
        return np.load(BytesIO(content), allow_pickle=False)
    import pyarrow as pa

    array = pa.ipc.open_stream(content).read_next_batch()["value"]
    array.validate(full=True)
    return array
