"""Tasks: progress, results and cancelling."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from densigraph.app.http.calls import read, sending_bytes
from densigraph.app.http.context import engine_of, is_read_only
from densigraph.app.http.failures import problem_response
from densigraph.app.http.replies import Document, Reply, to_json
from densigraph.app.http.schemas import table_content
from densigraph.app.schema.models import Model
from densigraph.app.service.engine import Engine
from densigraph.app.service.problems import HttpRefusal
from densigraph.app.service.task import UNFINISHED, Task, TaskRecord
from densigraph.app.service.tasks import RECENT_TASKS
from densigraph.graph_store.files.tables import MEDIA_TYPES, TableFormat

router = APIRouter(prefix="/v1/tasks", tags=["tasks"])


class TaskList(BaseModel):
    tasks: list[TaskRecord]


class TaskPage(Model):
    limit: int = Field(100, ge=1, le=RECENT_TASKS)


class ResultFormat(Model):
    format: TableFormat | None = None
    """The format of rows, in place of `Accept`."""


@router.get("")
def list_tasks(request: Request, page: Annotated[TaskPage, Query()]) -> TaskList:
    """The unfinished tasks and then the finished ones, each newest first."""
    return TaskList(tasks=engine_of(request).tasks.list(page.limit))


@router.get("/{task_id}")
def get_task(request: Request, task_id: str) -> TaskRecord:
    """A task's status, phase and progress."""
    return engine_of(request).tasks.get(task_id)


@router.delete("/{task_id}")
async def cancel_task(request: Request, task_id: str) -> TaskRecord:
    """Stop a task, or free the result of a finished one."""
    tasks, read_only = engine_of(request).tasks, is_read_only(request)
    tasks.stop(task_id, read_only=read_only)  # at once, however busy the threads are
    return await run_in_threadpool(tasks.cancel, task_id, read_only=read_only)


@router.get(
    "/{task_id}/result",
    responses={
        200: {"content": table_content({"type": "object"}) | {"*/*": {}}},
        204: {"description": "The task deleted something."},
    },
)
async def get_result(
    request: Request, task_id: str, wanted: Annotated[ResultFormat, Query()]
) -> Response:
    """What the call would have answered, its problem included. 409 until the task has ended."""
    engine = engine_of(request)
    accept = MEDIA_TYPES[wanted.format] if wanted.format else request.headers.get("accept", "")
    return await read(request, lambda reader: _result(engine, task_id, accept, reader))


def _result(engine: Engine, task_id: str, accept: str, reader: Task) -> Response:
    record, task = engine.tasks.get(task_id), engine.tasks.live(task_id)
    if record.status in UNFINISHED:
        raise HttpRefusal(
            409, f"The task is still {record.status}. Ask again when it has completed."
        )
    if record.error:
        return problem_response(record.error)
    reply: Reply | None = task.result if task and task.keep else None
    if reply:
        sending = sending_bytes(engine.budget, reply)
        engine.budget.hold(reader, sending)
        # The task may be deleted while its result is being sent, so the result counts here too.
        engine.budget.count(reader.memory, sending + reply.nbytes)
        return reply.render(accept, reader)
    if record.stats and record.mode in ("stats", "write", "estimate"):
        return Document(to_json(record.stats)).render()
    raise HttpRefusal(
        410, "The result went to a waiting caller, was deleted, or ended in a restart."
    )
