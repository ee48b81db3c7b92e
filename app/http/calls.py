"""Running a request's work as a task: waiting for it, or answering 202 and keeping its result."""

import asyncio
from collections.abc import Callable

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from densigraph.app.http.context import engine_of, is_read_only
from densigraph.app.http.failures import problem_response
from densigraph.app.http.replies import Document, Reply, Rows, Stream, to_json
from densigraph.app.service.task import Task, TaskRecord

ACCEPTED: dict[int | str, dict[str, object]] = {
    202: {"model": TaskRecord, "description": "The task, after `Prefer: respond-async`."}
}
"""The `responses` of a route that calls `respond`."""

_HANG_UP_CHECK_SECONDS = 0.1


async def respond(
    request: Request,
    work: Callable[[Task], Reply],
    procedure: str,
    graph: str | None = None,
    mode: str | None = None,
    *,
    accept: str | None = None,
) -> Response:
    """The response to a request whose `work` runs on a task's thread, rendering included."""
    tasks = engine_of(request).tasks
    later = "respond-async" in ",".join(request.headers.getlist("prefer")).lower()
    task = Task(procedure, graph, mode, read_only=is_read_only(request), keep=later)
    request.state.task_id = task.id
    if later:
        await asyncio.to_thread(tasks.start, task, lambda task: _kept(task, work(task)))
        headers = {"Location": f"/v1/tasks/{task.id}", "Preference-Applied": "respond-async"}
        return Document(to_json(task.record()), 202, headers=headers).render()
    wanted = request.headers.get("accept", "") if accept is None else accept
    await _wait(request, tasks.start(task, lambda task: _rendered(work(task), wanted)))
    response: Response = problem_response(task.error) if task.error else task.take_result()
    response.headers["X-Task-Id"] = task.id
    return response


def _rendered(reply: Reply, accept: str) -> Response:
    """Rows that were made for this response alone stay in the budget until they are sent."""
    response = reply.render(accept)
    if isinstance(reply, Rows) and isinstance(response, Stream):
        response.own_bytes = reply.nbytes
    return response


def _kept(task: Task, reply: Reply) -> Reply:
    task.result_bytes = reply.nbytes
    return reply


async def _wait(request: Request, task: Task) -> None:
    """Wait for a task's end, and stop it if its caller hangs up."""
    done = asyncio.wrap_future(task.done)
    try:
        while not (await asyncio.wait([done], timeout=_HANG_UP_CHECK_SECONDS))[0]:
            if await request.is_disconnected():
                raise ClientDisconnect
    except BaseException:
        task.stop()
        task.done.add_done_callback(lambda _: task.take_result())
        raise
