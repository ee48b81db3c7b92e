"""The life of a server: listening, compiling, and draining when it is told to stop."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from threading import Thread, Timer

import uvicorn

from densigraph.app.http.application import create_app
from densigraph.app.http.connections import Connection, allow_many_connections, close_stalled
from densigraph.app.pipeline.allocator import give_back, release_library_pages
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.settings import Settings, is_loopback
from densigraph.app.service.engine import Engine
from densigraph.app.service.example import create_example
from densigraph.app.service.logs import configure_logs

log = logging.getLogger("densigraph")

_COMPILING = "Compiling the kernels. This happens once, and takes up to a minute"
_QUIET_SECONDS = 2
"""Loading compiled kernels takes less than this, and needs no progress shown."""


def run_server(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT."""
    if not is_loopback(settings.host) and not (settings.api_key or settings.read_api_key):
        raise Refusal(
            f"Listening on {settings.host} opens the service to other machines, so it needs a key. "
            "Set DENSIGRAPH_API_KEY to a long random secret, or listen on 127.0.0.1."
        )
    allow_many_connections()
    configure_logs(settings)
    sys.setswitchinterval(0.001)  # a task that runs Python delays the event loop by no more
    gc.set_threshold(10_000)  # or parsing a large body sets off many full collections
    engine = Engine(settings)
    if settings.example:
        create_example(engine.store)
    server = _Server(engine)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again when it has ended
        signal.signal(stop, server.handle_exit)
    server.run()
    if engine.tasks.active() or not engine.ready.is_set():
        os._exit(int(server.failed))  # a compile cannot be interrupted, and SQLite needs no closing
    engine.close()


def _warm_up_gql() -> None:
    from densigraph.app.gql.warm_up import warm_up  # slow to import, so only once it listens

    warm_up()


class _Server(uvicorn.Server):
    def __init__(self, engine: Engine) -> None:
        self._engine, self.failed = engine, False
        super().__init__(
            uvicorn.Config(
                create_app(engine),
                engine.settings.host,
                engine.settings.port,
                http=Connection,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=engine.settings.shutdown_grace + 3,
            )
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        settings = self._engine.settings
        (settings.data_dir / "url").write_text(url)  # for commands that find the folder in use
        fields = {"host": settings.host, "url": url, "data_dir": str(settings.data_dir)}
        log.info("Listening", extra={"fields": fields})
        Thread(target=self._warm_up, args=[url], name="warm-up", daemon=True).start()

    def _warm_up(self, url: str) -> None:
        notice = Timer(_QUIET_SECONDS, log.info, [_COMPILING])
        notice.start()

        def show(step: str, done: int, total: int) -> None:
            if notice.finished.is_set():
                log.info("Compiling: %s (%d of %d)", step, done + 1, total)

        try:
            _warm_up_gql()
            self._engine.warm_up(show)
            notice.cancel()
            gc.freeze()  # or each full collection stalls every call to scan the compiler's objects
            give_back()
            release_library_pages()
            log.info("Ready at %s", url)
        except Exception:
            log.exception("The kernels could not be compiled")
            self.failed = self.should_exit = True

    async def on_tick(self, counter: int) -> bool:
        connections = [each for each in self.server_state.connections if type(each) is Connection]
        close_stalled(connections, self._engine.settings.stall_timeout)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Tasks end before their connections do, so that a waiting caller is told why."""
        log.info("Draining")
        grace = self._engine.settings.shutdown_grace
        draining = asyncio.to_thread(self._engine.tasks.drain, grace)
        asyncio.get_running_loop().call_later(grace + 1, self._break_connections)
        await asyncio.gather(draining, super().shutdown(sockets))

    def _break_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
