"""The progress bar of the estimators and the commands, on standard error or in a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from densigraph.algorithms.compiling import on_compile

Listener = Callable[[str, float], None]

_COMPILING = "Compiling the kernels that this needs. Later runs will start at once."


@contextmanager
def progress_bar(*, always: bool = False) -> Iterator[Listener]:
    """A listener for a phase and the share that is done. It also shows kernels being compiled.

    Unless `always`, the bar is shown only on a terminal, and goes when the work ends.
    """
    is_shown = always or sys.stderr.isatty()
    with _bar(transient=not always) if is_shown else nullcontext(lambda *_: None) as show:

        def show_compile(number: int) -> None:
            if number == 1:
                print(_COMPILING, file=sys.stderr)
            show(f"compiling kernel {number}", 0.0)

        with on_compile(show_compile):
            yield show
        show("done", 1.0)


@contextmanager
def _bar(*, transient: bool) -> Iterator[Listener]:
    from rich.console import Console  # slow to import
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=transient) as bar:
        task = bar.add_task("reading", total=1.0)
        yield lambda phase, done: bar.update(
            task, description=phase, completed=max(done, bar.tasks[0].completed)
        )
