"""Compiled kernels on disk, so that only the first run waits for the compiler.

numba's own cache does not serve. It notices an edit only in a kernel's own file, its place is
a setting of the whole process, a damaged file ends the run, and two processes that save at
once can give two signatures the same file.

Here a folder is named by a hash of all the source that its kernels may use, and a file by a
hash of one kernel's signature and the processor. A file holds a checksum and appears whole.
One that is missing or damaged is compiled again.
"""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from llvmlite import binding
from numba.core import caching, codegen, compiler, serialize, types
from platformdirs import user_cache_path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_root() -> Path:
    """The folder of compiled kernels: `DENSIGRAPH_CACHE_DIR`, or the user's cache folder."""
    if chosen := os.environ.get("DENSIGRAPH_CACHE_DIR"):
        return Path(chosen)
    with suppress(RuntimeError):
        if (default := user_cache_path("densigraph")).is_absolute():
            return default
    raise FileNotFoundError("this user has no home folder")


def covered_sources(package: Path) -> list[Path]:
    """The files whose edits make the kernels of a folder compile again."""
    shared = Path(__file__).parent
    return [
        shared.parent / "arrays.py",
        *sorted(shared.glob("*.py")),
        *sorted(package.glob("*.py")),
    ]


class DiskCache(caching.NullCache):  # type: ignore[misc]
    """One kernel's compiled forms. numba calls these methods around each compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Hashed on import, as the files may be replaced while the process runs.
        self._folder_name = _folder_name(Path(function.__code__.co_filename).parent)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, pickled = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(pickled).digest() != checksum:
            return None
        code, parts = pickle.loads(pickled)
        library = _StoredCode(context.codegen(), *code)
        entry_point = context.get_executable(library, parts["fndesc"], parts["environment"])
        return compiler.compile_result(
            library=library, entry_point=entry_point, objectmode=False, **parts
        )

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        name, _, code = compiled.library.serialize_using_object_code()
        compiled.fndesc.typemap = compiled.fndesc.calltypes = None  # only the compiler needs them
        parts = {part: getattr(compiled, part) for part in ("fndesc", "environment", "signature")}
        pickled = serialize.dumps(((name, *code), parts))
        try:
            path = self._path(signature, compiled.codegen)
            _write_whole(path, hashlib.sha256(pickled).digest() + pickled)
        except OSError as error:
            _warn_once(error.strerror or str(error))

    def _path(self, signature: Any, generator: Any) -> Path:
        function = self._function
        key = (
            function.__module__,
            function.__code__.co_firstlineno,
            serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()]),
            [_described(argument) for argument in signature],
            generator.magic_tuple(),
        )
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return cache_root() / self._folder_name / f"{function.__name__}-{digest[:24]}.kernel"


class _StoredCode(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel's machine code, and the bitcode that is read only to compile a caller of it."""

    def __init__(self, generator: Any, name: str, machine_code: bytes, bitcode: bytes) -> None:
        super().__init__(generator, name)
        self._bitcode, self._finalized = bitcode, True
        generator._engine._ee.add_object_file(binding.ObjectFileRef.from_data(machine_code))

    def get_pointer_to_function(self, name: str) -> int:
        return int(self._codegen._engine.get_function_address(name))

    def _get_module_for_linking(self) -> Any:
        return binding.parse_bitcode(self._bitcode)


@cache
def _folder_name(package: Path) -> str:
    tools = numba.__version__, sys.implementation.cache_tag, numba.config.BOUNDSCHECK
    digest = hashlib.sha256(repr(tools).encode())
    for source in covered_sources(package):
        digest.update(source.read_bytes())
    return f"{package.name}-{digest.hexdigest()[:16]}"


def _described(argument: Any) -> object:
    """A numba type, with the fields of its named tuples, which any module may define."""
    if not isinstance(argument, types.BaseTuple):
        return str(argument)
    members = [_described(member) for member in argument]
    if isinstance(argument, types.BaseNamedTuple):
        return repr(argument.instance_class), argument.fields, members
    return members


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@cache
def _warn_once(cause: str) -> None:
    logging.getLogger("densigraph").warning(
        "Compiled kernels cannot be saved (%s), so every start compiles them again. "
        "Set DENSIGRAPH_CACHE_DIR to a folder that can be written.",
        cause,
    )
