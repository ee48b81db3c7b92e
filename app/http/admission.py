"""A request's reservation of memory, which lasts until its answer has left the process."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial
from time import monotonic

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from densigraph.app.http.access import GUARDED, PROBES
from densigraph.app.schema.errors import Busy
from densigraph.app.service.budget import Budget
from densigraph.app.service.task import Reservation, Task

MAX_OPEN_REQUESTS = 512
"""For each key and method. An open request holds its connection's buffers, outside the budget."""
UNCOUNTED_BYTES = 64 << 10
"""An answer up to this size is handed to the connection at once."""
_SLICE_BYTES = 1 << 20
_FAIR_BYTES_A_SECOND = 1 << 20
"""A caller that reads this fast is never broken off."""
_CHECK_SECONDS = 1.0


class Admission:
    """Gives each request an empty reservation, which its tasks raise, and frees it at the end."""

    def __init__(self, app: ASGIApp, budget: Budget, patience: float) -> None:
        """`patience` is how many seconds a reader may fall behind while others need its memory."""
        self._app, self._budget, self._patience = app, budget, patience
        self._open: Counter[tuple[bool, bool, str]] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self._app(scope, receive, send)
        state = scope["state"]
        kind = scope["path"].startswith(GUARDED), state["read_only"], scope["method"]
        if self._open[kind] >= MAX_OPEN_REQUESTS:
            raise Busy(f"{MAX_OPEN_REQUESTS} such requests are open already. Try again.")
        memory = state["memory"] = Reservation(state["read_only"])
        delivery = _Delivery(send, self._patience, partial(self._budget.is_in_the_way, memory))
        self._open[kind] += 1
        try:
            await self._app(scope, receive, delivery.send)
        finally:
            self._open[kind] -= 1
            self._release(memory, state.pop("task", None))

    def _release(self, memory: Reservation, task: Task | None) -> None:
        """Free the reservation once its task has ended, and never on the event loop's thread."""
        if task and (not task.done.done() or memory.size):
            asyncio.get_running_loop().run_in_executor(
                None, task.done.add_done_callback, lambda _: self._budget.count(memory, 0)
            )


class _Delivery:
    """Sends an answer at its caller's pace, and gives up on a slow caller that is in the way."""

    def __init__(self, send: Send, patience: float, is_in_the_way: Callable[[], bool]) -> None:
        self._send, self._patience, self._is_in_the_way = send, patience, is_in_the_way
        self._seconds_behind = 0.0
        self._has_begun = False

    async def send(self, message: Message) -> None:
        """The server holds a message back until the caller has read the one before it.

        So a large body goes in slices, and an empty message after them waits for the last.
        """
        body, has_more = message.get("body", b""), message.get("more_body", False)
        if len(body) <= UNCOUNTED_BYTES and not has_more and not self._has_begun:
            await self._send(message)
            return
        self._has_begun = True
        for start in range(0, len(body), _SLICE_BYTES):
            await self._send_slice(body[start : start + _SLICE_BYTES], has_more=True)
        if not has_more:
            await self._send_slice(b"", has_more=False)

    async def _send_slice(self, body: bytes, *, has_more: bool) -> None:
        self._give_up_if_behind(self._seconds_behind)
        message = {"type": "http.response.body", "body": body, "more_body": has_more}
        started, sending = monotonic(), asyncio.ensure_future(self._send(message))
        try:
            while not (await asyncio.wait([sending], timeout=_CHECK_SECONDS))[0]:
                self._give_up_if_behind(self._seconds_behind + monotonic() - started)
        finally:
            sending.cancel()
        sending.result()
        late = monotonic() - started - len(body) / _FAIR_BYTES_A_SECOND
        self._seconds_behind = max(self._seconds_behind + late, 0.0)

    def _give_up_if_behind(self, seconds: float) -> None:
        if seconds > self._patience and self._is_in_the_way():
            raise ClientDisconnect


def reservation_of(request: Request) -> Reservation:
    """The memory that the request holds."""
    memory: Reservation = request.state.memory
    return memory
