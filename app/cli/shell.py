"""`densigraph shell`: type GQL, or run a script of it, against a server."""

import json
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any, Literal

import typer
from platformdirs import user_state_path
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from densigraph.app.cli.remote import DEFAULT_URL, Remote, Url
from densigraph.app.expressions.tokens import split_script
from densigraph.app.schema.errors import NotFound, Refusal

Format = Literal["table", "ndjson", "csv"]

_MEDIA_TYPES = {"ndjson": "application/x-ndjson", "csv": "text/csv"}
_HELP = """End each statement with a semicolon. Ctrl-C stops one, and Ctrl-D or `exit` leaves. Try:
  SHOW ALGOS;
  MATCH (n) RETURN n LIMIT 5;
  CALL algo.hdbscan({minClusterSize: 3}) YIELD cluster RETURN cluster, count(*);"""


def shell(
    graph: Annotated[str, typer.Argument(help="The graph to work on.")] = "example",
    file: Annotated[
        Path | None,
        typer.Option("--file", "-f", help="Run this script, and stop at its first error."),
    ] = None,
    query: Annotated[str | None, typer.Option("--query", "-q", help="Run this text.")] = None,
    parameters: Annotated[str, typer.Option(help="The $parameters, as a JSON object.")] = "{}",
    create: Annotated[bool, typer.Option("--create", help="Create the graph if need be.")] = False,
    format: Annotated[Format, typer.Option(help="How to print rows.")] = "table",
    max_rows: Annotated[int, typer.Option(min=1, help="The most rows that a table shows.")] = 500,
    url: Url = DEFAULT_URL,
) -> None:
    """Run GQL on a server: at a prompt, from a file, or from standard input."""
    if file and query is not None:
        raise Refusal("Give --file or --query, not both.")
    try:
        session = _Session(Remote(url, graph), json.loads(parameters), format, max_rows)
        if query is None and (file or not sys.stdin.isatty()):
            query = (file.read_bytes() if file else sys.stdin.buffer.read()).decode("utf-8-sig")
    except json.JSONDecodeError as error:
        raise Refusal(f"--parameters is not JSON: {error}.") from None
    except UnicodeDecodeError as error:
        raise Refusal(f"The script is not UTF-8: {error}.") from None
    try:
        session.remote.request("PUT" if create else "GET")
    except Refusal as error:
        hint = " With --create the shell makes it." if isinstance(error, NotFound) else ""
        raise Refusal(_printable(f"{error}{hint}")) from None
    if query is None:
        _converse(session, graph)
    else:
        session.run_script(query)


@dataclass(frozen=True)
class _Session:
    remote: Remote
    parameters: dict[str, Any]
    format: Format
    max_rows: int

    def run_script(self, script: str) -> None:
        spans, rest = split_script(script)
        for start, end in spans if rest is None else [*spans, (rest, len(script))]:
            try:
                self._run(script[start:end])
            except Refusal as error:
                raise Refusal(_printable(_placed(str(error), script, start))) from None

    def _run(self, statement: str) -> None:
        body = json.dumps({"query": statement, "parameters": self.parameters})
        headers = {"Content-Type": "application/json"}
        if self.format != "table":
            headers["Accept"] = _MEDIA_TYPES[self.format]
        started = perf_counter()
        with self.remote.stream("POST", "/query", content=body, headers=headers) as response:
            if self.format == "table":
                self._show(json.loads(response.read()), perf_counter() - started)
                return
            for text in response.iter_text():
                sys.stdout.write(_printable(text) if sys.stdout.isatty() else text)

    def _show(self, result: dict[str, Any], seconds: float) -> None:
        columns, rows = result["columns"], result["rows"]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for name in columns:
            numbers = any(type(row[name]) in (int, float) for row in rows[: self.max_rows])
            table.add_column(_cell(name), justify="right" if numbers else "left", overflow="fold")
        for row in rows[: self.max_rows]:
            table.add_row(*(_cell(row[name]) for name in columns))
        Console(width=None if sys.stdout.isatty() else 10_000).print(table)
        summary = f"{len(rows):,} row{'s' * (len(rows) != 1)} in {seconds:.3f} s"
        if len(rows) > self.max_rows:
            summary += f". These are the first {self.max_rows:,}: --format csv prints all"
        print(summary)
        for notice in result.get("notices", ()):
            print(_printable(f"notice: {notice['message']}"))


def _cell(value: object) -> Text:
    if value is None:
        return Text("null", style="dim")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Text(_printable(text).replace("\n", "\\n"))


def _printable(text: str) -> str:
    """Text that cannot drive a terminal: control characters but line ends are spelled out."""
    return "".join(
        mark if mark.isprintable() or mark == "\n" else mark.encode("unicode_escape").decode()
        for mark in text
    )


def _placed(message: str, script: str, start: int) -> str:
    """A statement's error, with its line and column counted from the start of the script."""
    lines = script.count("\n", 0, start)
    place = re.match(r"line (\d+), column (\d+): ", message)
    if not place:
        return f"line {lines + 1}: {message}" if lines else message
    indent = start - script.rfind("\n", 0, start) - 1 if place[1] == "1" else 0
    return (
        f"line {int(place[1]) + lines}, column {int(place[2]) + indent}: {message[place.end() :]}"
    )


def _converse(session: _Session, graph: str) -> None:
    history = user_state_path("densigraph") / "history"
    with suppress(ImportError, OSError):  # Windows has no readline, and a home may be read-only
        import atexit
        import readline

        history.parent.mkdir(parents=True, exist_ok=True)
        history.touch(0o600)
        readline.set_history_length(2000)
        atexit.register(readline.write_history_file, history)
        readline.read_history_file(history)
    print(_HELP)
    while True:
        try:
            session.run_script(_read(f"{graph}> "))
        except Refusal as error:
            print(f"error: {error}", file=sys.stderr)
        except KeyboardInterrupt:
            print()
        except EOFError:
            return


def _read(prompt: str) -> str:
    """Lines, until they leave no statement unfinished."""
    text = input(prompt)
    word = text.strip(" :;").lower()
    if word in ("exit", "quit"):
        raise EOFError
    if word in ("help", "?"):
        print(_HELP)
        return ""
    while split_script(text)[1] is not None:
        text += "\n" + input("... ".rjust(len(prompt)))
    return text
