"""Running a request's work as a task: waiting for it, or answering 202 and keeping its result."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from densigraph.app.http.admission import UNCOUNTED_BYTES, reservation_of
from densigraph.app.http.context import engine_of, is_read_only
from densigraph.app.http.failures import problem_response
from densigraph.app.http.replies import Document, Reply, to_json
from densigraph.app.schema.errors import Busy, TooLarge
from densigraph.app.service.budget import Budget
from densigraph.app.service.problems import HttpRefusal
from densigraph.app.service.task import Lane, Task, TaskRecord

ACCEPTED: dict[int | str, dict[str, object]] = {
    202: {"model": TaskRecord, "description": "The task, after `Prefer: respond-async`."}
}
"""The `responses` of a route that calls `respond`."""

_QUICK_SECONDS = 0.1
"""Work that ends within this is not watched for a caller that hangs up."""

Result = TypeVar("Result")


async def respond(
    request: Request,
    work: Callable[[Task], Reply],
    procedure: str,
    graph: str | None = None,
    mode: str | None = None,
    *,
    accept: str | None = None,
    lane: Lane = "call",
) -> Response:
    """The response to a request whose `work` runs on a task's thread, rendering included."""
    engine = engine_of(request)
    later = "respond-async" in ",".join(request.headers.getlist("prefer")).lower()
    task = _task(request, procedure, graph, mode, lane, keep=later)
    request.state.task_id = task.id
    if later:
        await asyncio.to_thread(engine.tasks.start, task, lambda task: _kept(task, work(task)))
        request.state.task = task
        headers = {"Location": f"/v1/tasks/{task.id}", "Preference-Applied": "respond-async"}
        return Document(to_json(task.record()), 202, headers=headers).render()
    wanted = request.headers.get("accept", "") if accept is None else accept
    await _run(request, task, lambda task: rendered(engine.budget, task, work(task), wanted))
    response: Response = problem_response(task.error) if task.error else task.take_result()
    response.headers["X-Task-Id"] = task.id
    return response


async def read(
    request: Request, work: Callable[[Task], Result], graph: str | None = None
) -> Result:
    """The result of work that needs memory or time, but no record: a page, or parsing a body."""
    task = _task(request, "read", graph, None, "read", keep=False)
    await _run(request, task, work)
    if error := task.error:
        raise HttpRefusal(error.status, error.detail, field=error.field)
    result: Result = task.take_result()
    return result


def rendered(budget: Budget, task: Task, reply: Reply, accept: str) -> Response:
    """A reply as a response, with the memory to hold it and to send it reserved."""
    needed = reply.nbytes + sending_bytes(budget, reply)
    if needed > task.memory.size and needed > UNCOUNTED_BYTES:
        budget.count(task.memory, reply.nbytes)
        with suppress(Busy, TooLarge):  # the work is done, and sending it is what frees its memory
            budget.hold(task, needed)
    budget.count(task.memory, needed if needed > UNCOUNTED_BYTES else 0)
    return reply.render(accept, task)


def sending_bytes(budget: Budget, reply: Reply) -> int:
    """What to reserve for sending a reply. A small budget still sends, a piece at a time."""
    return min(reply.sending_bytes, budget.total // 4)


def _task(
    request: Request, procedure: str, graph: str | None, mode: str | None, lane: Lane, *, keep: bool
) -> Task:
    read_only, memory = is_read_only(request), reservation_of(request)
    if read_only and lane == "change":  # it is about to be refused, and gets no precedence
        lane = "call"
    return Task(procedure, graph, mode, read_only=read_only, keep=keep, lane=lane, memory=memory)


def _kept(task: Task, reply: Reply) -> Reply:
    task.result_bytes = reply.nbytes
    return reply


async def _run(request: Request, task: Task, work: Callable[[Task], object]) -> None:
    """Start a task and wait for its end. Stop it if its caller hangs up."""
    request.state.task = engine_of(request).tasks.start(task, work)
    loop = asyncio.get_running_loop()
    woken = asyncio.Event()
    task.done.add_done_callback(lambda _: loop.call_soon_threadsafe(woken.set))
    timer = loop.call_later(_QUICK_SECONDS, woken.set)
    try:
        await woken.wait()
        if not task.done.done():
            await _wait_unless_hung_up(request, asyncio.wrap_future(task.done))
    except BaseException:
        task.stop()
        task.done.add_done_callback(lambda _: task.take_result())
        raise
    finally:
        timer.cancel()


async def _wait_unless_hung_up(request: Request, done: asyncio.Future[None]) -> None:
    """Listen, and do not poll: each timer makes the event loop wait for the interpreter lock."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    listening = asyncio.ensure_future(hang_up())
    try:
        await asyncio.wait([done, listening], return_when=asyncio.FIRST_COMPLETED)
    finally:
        listening.cancel()
    if not done.done():
        raise ClientDisconnect
