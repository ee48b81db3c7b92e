"""The `densigraph` command. Only the module of the command that is called gets imported."""

import os
import sys
from itertools import pairwise
from pkgutil import resolve_name

import typer

from densigraph.app.cli.startup import quick_imports
from densigraph.app.schema.naming import kebab

COMMANDS = {
    "serve": ("serve:serve", "Start the service."),
    "shell": ("shell:shell", "Run GQL on a server, at a prompt or from a script."),
    "cluster": ("cluster:cluster", "Cluster a table or a graph file, with no server."),
    "predict": ("models:predict", "Label new rows or nodes by a saved model."),
    "explain": ("models:explain", "Show why a node is in its cluster in a saved model."),
    "import": ("transfer:import_files", "Add files to a stored graph."),
    "export": ("transfer:export_file", "Write a stored graph to a file."),
    "backup": ("backup:backup", "Copy a data folder, even while it is being served."),
}
"""Each command's function, and its line in `densigraph --help`."""


def main() -> None:
    """Run the command line. A refusal is one line on standard error, and exit status 1."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # our own pool does the threading
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # or it searches every installed package
    try:
        with quick_imports():
            cli = _commands(sys.argv[1] if len(sys.argv) > 1 else "")
        cli(_with_embed_value(sys.argv[1:]), prog_name="densigraph")
    except Exception as error:
        from densigraph.app.service.problems import problem_of

        if problem_of(error).status == 500 and not isinstance(error, OSError):
            raise
        sys.exit(f"error: {error}")


def _with_embed_value(arguments: list[str]) -> list[str]:
    """--embed may stand alone or take JSON, and Typer has no option whose value can be left out."""
    result = []
    for argument, following in pairwise([*arguments, ""]):
        has_value = following in ("true", "false") or following.lstrip().startswith("{")
        if argument == "--embed" and not has_value:
            argument = "--embed=true"
        result.append("--embed=false" if argument == "--no-embed" else argument)
    return result


def _commands(called: str) -> typer.Typer:
    cli = typer.Typer(
        help="Exact, fast density clustering for graphs: HDBSCAN, DBSCAN and SUBCLU.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": kebab},
    )
    for name, (target, summary) in COMMANDS.items():
        command = resolve_name(f"{__name__}.{target}") if name == called else lambda: None
        cli.command(name, short_help=summary)(command)
    return cli
