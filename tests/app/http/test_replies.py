import threading

import httpx
import pytest
import uvicorn

from densigraph.app.http.application import create_app
from densigraph.app.http.replies import File
from densigraph.app.schema.settings import Settings
from densigraph.app.service.engine import Engine
from tests.servers import eventually


def test_a_failure_in_mid_stream_breaks_the_connection(tmp_path):
    def pieces():
        yield b"{}\n" * (1 << 20)
        raise RuntimeError

    engine = Engine(Settings(data_dir=tmp_path, host="127.0.0.1"))
    app = create_app(engine)
    app.add_route(
        "/cut", lambda request: File(pieces, 0, 1 << 30, "text/plain", {}).render("", None)
    )
    server = uvicorn.Server(uvicorn.Config(app, port=0, ws="none", log_config=None))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started)
        port = server.servers[0].sockets[0].getsockname()[1]
        with pytest.raises(httpx.RemoteProtocolError, match="incomplete"):
            httpx.get(f"http://127.0.0.1:{port}/cut", trust_env=False)
    finally:
        server.should_exit = True
        thread.join()
        engine.close()
