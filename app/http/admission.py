"""A request's reservation of memory, which lasts until its answer has left the process."""

import asyncio
from collections import Counter

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from densigraph.app.http.access import GUARDED, PROBES
from densigraph.app.schema.errors import Busy
from densigraph.app.service.budget import Budget
from densigraph.app.service.task import Reservation, Task

MAX_OPEN_REQUESTS = 512
"""For each key and method. An open request holds its connection's buffers, outside the budget."""
UNCOUNTED_BYTES = 64 << 10
"""An answer up to this size is handed to the connection at once."""


class Admission:
    """Gives each request an empty reservation, which its tasks raise, and frees it at the end."""

    def __init__(self, app: ASGIApp, budget: Budget) -> None:
        self._app, self._budget = app, budget
        self._open: Counter[tuple[bool, bool, str]] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self._app(scope, receive, send)
        state = scope["state"]
        kind = scope["path"].startswith(GUARDED), state["read_only"], scope["method"]
        if self._open[kind] >= MAX_OPEN_REQUESTS:
            raise Busy(f"{MAX_OPEN_REQUESTS} such requests are open already. Try again.")
        memory = state["memory"] = Reservation(state["read_only"])

        async def send_and_wait(message: Message) -> None:
            """The server holds a message back until the caller has read the one before it."""
            if len(message.get("body", b"")) > UNCOUNTED_BYTES and not message.get("more_body"):
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        self._open[kind] += 1
        try:
            await self._app(scope, receive, send_and_wait)
        finally:
            self._open[kind] -= 1
            self._release(memory, state.pop("task", None))

    def _release(self, memory: Reservation, task: Task | None) -> None:
        """Free the reservation once its task has ended, and never on the event loop's thread."""

        if task and (not task.done.done() or memory.size):
            asyncio.get_running_loop().run_in_executor(
                None, task.done.add_done_callback, lambda _: self._budget.count(memory, 0)
            )


def reservation_of(request: Request) -> Reservation:
    """The memory that the request holds."""
    memory: Reservation = request.state.memory
    return memory
