"""A new graph from files, in one commit; and a preview of how they would be read."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, Request, Response

from densigraph.app.http.calls import ACCEPTED, respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.forms import FORM_BODY, Form
from densigraph.app.http.previews import ROWS, Preview, file_preview, suggestion_bytes
from densigraph.app.http.replies import Document, Reply, to_json
from densigraph.app.http.uploads import Noticed
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.service.budget import Budget
from densigraph.app.service.problems import HttpRefusal
from densigraph.app.service.task import Task
from densigraph.app.spaces.suggestion import suggest_distance
from densigraph.graph_store.batch import check_title
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.detection import Loaded, add_all, with_row_numbers
from densigraph.graph_store.files.joining import Given, read_one, read_together, with_headers
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

router = APIRouter(prefix="/v1", tags=["files"])


class Created(Noticed):
    name: str
    node_count: int
    edge_count: int


@router.post(
    "/graphs/{graph}/load",
    status_code=201,
    response_model=Created,
    responses=ACCEPTED,
    openapi_extra=FORM_BODY,
)
async def load_graph(request: Request, graph: str) -> Response:
    """Make a new graph from one or more files. It appears whole, or not at all.

    The files are read as `densigraph cluster` reads them. A name that is taken gets a 409.
    """
    engine = engine_of(request)
    require_write(request)
    check_title(graph, "graph")
    taken = HttpRefusal(409, f"There is a graph named {graph!r} already. Choose another name.")
    if graph in engine.store.names():
        raise taken
    form = await Form.receive(request)

    def work(task: Task) -> Reply:
        task.workers.phase("reading", 0.0, 0.5)
        reading = _Reading()
        form.read(engine, task, reading.read)
        task.workers.phase("storing", 0.5, 1.0)
        snapshot, notes = reading.graph()
        task.stats = {"nodeCount": snapshot.node_count, "edgeCount": snapshot.edge_count}
        notices = [Notice(code="file", message=note) for note in notes]
        answer = Document(to_json({"name": graph, **task.stats, "notices": notices}), 201)
        task.workers.phase("committing", 0.0, 1.0)
        if not engine.store.create(graph, snapshot, receipt=task.id):
            raise taken
        task.mark_committed()
        return answer

    return await respond(request, work, "load", graph, lane="change")


@router.post("/preview", response_model=Preview, responses=ACCEPTED, openapi_extra=FORM_BODY)
async def preview_files(request: Request) -> Response:
    """Say how `load` would read these files, or why it would refuse them. Nothing is stored."""
    engine, form = engine_of(request), await Form.receive(request)

    def work(task: Task) -> Reply:
        task.workers.phase("reading", 0.0, 0.5)
        reading = _Trial()
        form.read(engine, task, reading.read)
        task.workers.phase("checking", 0.5, 1.0)
        return Document(to_json(reading.preview(engine.budget, task)))

    return await respond(request, work, "preview")


def _head(sheet: Sheet | None) -> Sheet | None:
    """A copy of the first rows, which is all that a preview needs."""
    return sheet and sheet._replace(table=sheet.table.take(np.arange(min(len(sheet.table), ROWS))))


class _Reading:
    """The files of a form on their way to a graph."""

    def __init__(self) -> None:
        self.loaded: list[Loaded] = []
        self.overwrite = False

    def read(self, files: list[Given]) -> tuple[pa.Table, ...]:
        if len({file.options.overwrite for file in files}) > 1:
            raise InvalidData("`overwrite` is for the whole load. Give it for every file, or none.")
        loaded = read_together(files, merge=len(files) > 1)
        self.loaded = [with_row_numbers(loaded[0])] if len(loaded) == 1 else loaded
        self.overwrite = files[0].options.overwrite
        return self._tables()

    def _tables(self) -> tuple[pa.Table, ...]:
        """Let go of the files' bytes, and give the tables that were made of them."""
        self.loaded = [file._replace(data=b"", sheet=_head(file.sheet)) for file in self.loaded]
        pairs = ((file.nodes, file.edges) for file in self.loaded)
        return tuple(table for pair in pairs for table in pair if table is not None)

    def graph(self) -> tuple[Snapshot, list[str]]:
        """The graph, and what the readers skipped or assumed."""
        transaction = Transaction(Snapshot.empty())
        add_all(transaction, self.loaded, overwrite=self.overwrite)
        if not transaction.snapshot.node_count:
            raise InvalidData(f"{self.loaded[0].path}: it has no rows.")
        notes = [note for file in self.loaded for note in file.notes] + transaction.notes
        return transaction.snapshot, list(dict.fromkeys(notes))


class _Trial(_Reading):
    """A reading that reports a refusal, beside whatever could be read."""

    def read(self, files: list[Given]) -> tuple[pa.Table, ...]:
        self.problem: str | None = None
        headed = files
        try:
            headed = with_headers(files)
            super().read(files)
        except InvalidData as error:
            self.problem, self.loaded = str(error), []
            for file in headed if len(headed) > 1 else ():
                with suppress(InvalidData):
                    self.loaded.append(read_one(file, merge=True))
        own = {file.path: file for file in headed}
        found = {file.path: file for file in self.loaded}
        self.files = [
            file_preview(
                own.get(file.path, file), found.get(file.path), is_header=file.path not in own
            )
            for file in files
        ]
        return self._tables()

    def preview(self, budget: Budget, task: Task) -> Preview:
        refused = Preview(files=self.files, problem=self.problem)
        if self.problem:
            return refused
        try:
            snapshot, _ = self.graph()
        except InvalidData as error:
            return refused.model_copy(update={"problem": str(error)})
        warning = None
        with budget.reserve(task, suggestion_bytes(snapshot)):
            try:
                suggest_distance(snapshot)
            except Refusal as error:
                warning = str(error)
        return Preview(
            files=self.files,
            node_count=snapshot.node_count,
            edge_count=snapshot.edge_count,
            warning=warning,
        )
