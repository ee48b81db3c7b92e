import json
import os
import pty
import subprocess
import sys

from tests.servers import ROOT, answered, densigraph, environment


def shell(server, graph, *options):
    return densigraph("shell", graph.rpartition("/")[2], *options, url=server.url)


def test_a_script_stops_at_its_first_error_and_says_where(server, graph, tmp_path):
    script = tmp_path / "script.gql"
    text = "// café;\r\nINSERT ({_id: 'a;'});\r\nRETURN 1; MATCH (n) RETURN m;\r\nINSERT ()"
    script.write_bytes(text.encode("utf-8-sig"))
    ended = shell(server, graph, "--file", script)
    assert ended.returncode == 1
    assert ended.stderr.startswith("error: line 3, column 28: There is no variable 'm'")
    assert "nodesCreated" in ended.stdout
    assert answered(server.api.get(graph))["nodeCount"] == 1


def test_users_text_stays_text_in_a_table(server):
    parameters = json.dumps({"text": "[bold]x[/bold] :smile: \x1b[2J\x9b\u202e\n"})
    query = "MATCH (n) RETURN $text AS `[red]`"
    ended = shell(server, "example", "-q", query, "--parameters", parameters, "--max-rows", 2)
    assert ended.stdout.count(r"[bold]x[/bold] :smile: \x1b[2J\x9b\u202e\n") == 2
    assert "[red]" in ended.stdout
    assert "15 rows" in ended.stdout


def test_csv_is_the_rows_alone(server):
    query = "MATCH (n) RETURN n._id AS id LIMIT 2"
    assert shell(server, "example", "-q", query, "--format", "csv").stdout == "id\nA\nB\n"


def test_a_missing_graph_says_how_to_make_it(server):
    assert "--create" in shell(server, "missing", "-q", "RETURN 1").stderr


def test_the_prompt_outlives_an_error_and_keeps_history(server, tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"RETURN nope;\nRETURN 6 *\n7 AS answer;\nexit\n")
    env = environment(url=server.url) | {"XDG_STATE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    command = [sys.executable, "-m", "densigraph", "shell"]
    ended = subprocess.run(command, cwd=ROOT, env=env, stdin=terminal, stdout=terminal, timeout=60)
    screen = os.read(keyboard, 1 << 16).decode()
    os.close(keyboard)
    os.close(terminal)
    assert ended.returncode == 0
    assert "42" in screen
    assert "answer" in next(tmp_path.rglob("history")).read_text()
