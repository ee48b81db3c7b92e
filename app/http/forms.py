"""A multipart form of files that make one graph, each with its own options."""

import io
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from fastapi import Request
from pydantic import TypeAdapter, ValidationError
from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, parse_options_header

from densigraph.app.http import uploads
from densigraph.app.http.bodies import Body
from densigraph.app.http.schemas import BINARY, request_body
from densigraph.app.schema.errors import Refusal, TooLarge
from densigraph.app.schema.validation import explained, keys_of
from densigraph.app.service.engine import Engine
from densigraph.app.service.problems import HttpRefusal
from densigraph.app.service.task import Task
from densigraph.graph_store.files import allowance
from densigraph.graph_store.files.detection import Kind, format_of, naming
from densigraph.graph_store.files.events import Events
from densigraph.graph_store.files.joining import Given
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import content

MOST_FILES = 200
_MOST_OPTIONS_BYTES = 1 << 20

_OPTIONS = {
    "type": "string",
    "description": "A JSON array with an object for each file, in order: the options for reading "
    "it, `kind`, and for a table of events `entities` and `key`.",
}
_FIELDS = {"files": {"type": "array", "items": BINARY}, "options": _OPTIONS}
FORM_BODY = request_body(
    {
        "multipart/form-data": {
            "schema": {"type": "object", "required": ["files"], "properties": _FIELDS}
        }
    }
)
"""The `openapi_extra` of a route that takes such a form."""


class _FileOptions(ReadOptions):
    kind: Kind | None = None
    entities: str | None = None
    key: str | None = None

    def rows_are(self) -> Kind | Events | None:
        if self.entities is None:
            if self.key is not None:
                raise Refusal("key is for a table of events. Give entities too.", field="key")
            return self.kind
        if self.kind:
            raise Refusal("Give entities or kind, not both.", field="kind")
        return Events.parse(self.entities, self.key)


class Form:
    """A form that has arrived, and is read once a task has the memory for it."""

    def __init__(self, body: Body, boundary: bytes) -> None:
        self._body, self._boundary = body, boundary

    @classmethod
    async def receive(cls, request: Request) -> "Form":
        media, parameters = parse_options_header(request.headers.get("content-type", ""))
        if media != b"multipart/form-data" or not parameters.get(b"boundary"):
            raise HttpRefusal(415, "Send the files as a form, as curl -F files=@nodes.csv does.")
        return cls(await uploads.receive_file(request, "parquet"), parameters[b"boundary"])

    def read(
        self, engine: Engine, task: Task, read: Callable[[list[Given]], tuple[pa.Table, ...]]
    ) -> None:
        """Let `read` make tables of the files, and keep the memory that storing them takes.

        `read` is called again if it is stopped for want of memory.
        """

        def needed(tables: tuple[pa.Table, ...]) -> int:
            engine.budget.check(total := uploads.storing_bytes(tables), "A graph of these files")
            return total

        # The form is admitted as the leanest format is, and then each file as what it is.
        uploads.read_tables(
            engine, task, self._body, "parquet", lambda data: read(self._files(data)), needed
        )

    def _files(self, data: bytes) -> list[Given]:
        parts, options = self._parts(data)
        files, needed = [], len(data)
        for (path, packed), own in zip(parts, options, strict=True):
            format = format_of(path) or "csv"
            try:
                with naming(path):
                    file = Given(path, content(packed), own, own.rows_are())
            except allowance.NeedsMemory as more:  # what it has unpacked to must also be read
                needed += uploads.decoded_bytes(more.needed, format)
                raise allowance.NeedsMemory(needed) from None
            needed += uploads.decoded_bytes(len(file.data), format)
            allowance.require(needed)
            files.append(file)
        return files

    def _parts(self, data: bytes) -> tuple[list[tuple[Path, bytes]], list[_FileOptions]]:
        parts: dict[Path, bytes] = {}
        options: list[_FileOptions] = []
        ended = []

        def on_file(file: File) -> None:
            path = Path(Path((file.file_name or b"").decode(errors="replace")).name or "file")
            if path in parts:
                raise Refusal(f"Two of the files are named {path}. Rename one.")
            if len(parts) == MOST_FILES:
                raise TooLarge(f"A form may have {MOST_FILES} files. Add the rest afterwards.")
            assert isinstance(file.file_object, io.BytesIO)
            parts[path] = file.file_object.getvalue()
            file.close()

        def on_field(field: Field) -> None:
            if field.field_name != b"options" or options:
                raise Refusal("The form takes files, each with its name, and one field: options.")
            options.extend(_options_of(field.value or b""))

        try:
            parser = FormParser(
                "multipart/form-data",
                on_field,
                on_file,
                lambda: ended.append(True),
                boundary=self._boundary,
                config={"MAX_MEMORY_FILE_SIZE": len(data)},
            )
            parser.write(data)
            files = list(parts.items())
        except FormParserError as error:
            raise Refusal(f"The form is malformed: {error}") from None
        finally:
            parts.clear()  # the parser is a reference cycle, and would keep them until a collection
        if not ended:
            raise Refusal("The form is cut short.")
        if not files:
            raise Refusal("The form has no files.", field="files")
        if options and len(options) != len(files):
            raise Refusal("options needs one object for each file, in order.", field="options")
        return files, options or [_FileOptions()] * len(files)


def _options_of(text: bytes) -> list[_FileOptions]:
    if len(text) > _MOST_OPTIONS_BYTES:
        raise TooLarge("options is over 1 MiB.", field="options")
    try:
        options = TypeAdapter(list[_FileOptions]).validate_json(text)
    except ValidationError as error:
        faults = [{**fault, "loc": fault["loc"][1:] or ("options",)} for fault in error.errors()]
        raise explained(faults, keys_of(_FileOptions)) from None
    if not options:
        raise Refusal("options needs one object for each file, in order.", field="options")
    return options
