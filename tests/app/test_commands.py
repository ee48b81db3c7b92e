import subprocess
import sys

from tests.servers import ROOT, answered, densigraph, refused


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "densigraph", "--help"]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "serve" in ended.stdout
    assert not [
        name for name in ("numpy", "pyarrow", "fastapi", "pydantic") if name in ended.stderr
    ]


def test_a_bad_setting_is_one_line():
    ended = densigraph("serve", memory_budget="plenty")
    assert ended.returncode == 1
    assert ended.stderr.startswith("error: DENSIGRAPH_MEMORY_BUDGET")
    assert len(ended.stderr.splitlines()) == 1


def test_a_second_server_on_a_folder_is_refused(server):
    ended = densigraph("serve", "--data-dir", server.data_dir, "--port", 0)
    assert ended.returncode == 1
    assert "Another Densigraph process" in ended.stderr


def test_a_backup_of_a_running_server_restores(server, serve, tmp_path):
    ended = densigraph("backup", tmp_path / "copy", "--data-dir", server.data_dir)
    assert ended.returncode == 0, ended.stderr
    restored = serve(data_dir=tmp_path / "copy", ready=False).api
    for path in ("/v1/graphs/example/nodes", "/v1/graphs/example/edges"):
        assert answered(restored.get(path)) == answered(server.api.get(path))


def test_a_server_that_is_compiling_is_alive_not_ready_and_stops(serve, tmp_path):
    server = serve(ready=False, cache_dir=tmp_path)
    answered(server.api.get("/healthz"))
    assert "compiled" in refused(server.api.get("/readyz"), 503)
    assert server.stop() == 0
