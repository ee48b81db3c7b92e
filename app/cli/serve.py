"""`densigraph serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from densigraph.app.cli.startup import quick_imports
from densigraph.app.pipeline.allocator import share_one_heap


def serve(
    host: Annotated[
        str | None,
        Option(help="The address. Beyond loopback it needs a key.", show_default="127.0.0.1"),
    ] = None,
    port: Annotated[int | None, Option(help="0 takes a free one.", show_default="8000")] = None,
    data_dir: Annotated[
        Path | None, Option(help="Where the graphs are kept.", show_default="your data folder")
    ] = None,
    example: Annotated[
        bool, Option("--example", help="Create the 15-node graph `example` if it is absent.")
    ] = False,
    threads: Annotated[
        int | None, Option(help="The threads of a run.", show_default="the usable cores")
    ] = None,
    memory_budget: Annotated[
        str | None, Option(help="Such as 4GiB.", show_default="70% of the usable memory")
    ] = None,
) -> None:
    """Start the service.

    Each option is also a variable, such as DENSIGRAPH_PORT. Set the key in DENSIGRAPH_API_KEY.
    """
    share_one_heap()
    with quick_imports():
        from densigraph.app.http.server import run_server
        from densigraph.app.schema.settings import load_settings

    settings = load_settings(
        host=host,
        port=port,
        data_dir=data_dir,
        example=example or None,
        threads=threads,
        memory_budget=memory_budget,
    )
    run_server(settings)
