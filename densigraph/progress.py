"""The progress bar of the estimators and the commands, on standard error or in a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from numba.core import event

Listener = Callable[[str, float], None]

_COMPILING = "Compiling the kernels that this needs. Later runs will start at once."


@contextmanager
def progress_bar(*, always: bool = False) -> Iterator[Listener]:
    """A listener for a phase and the share that is done. It also shows kernels being compiled.

    Unless `always`, the bar is shown only on a terminal, and goes when the work ends.
    """
    bar = _bar(transient=not always) if always or sys.stderr.isatty() else nullcontext(_ignore)
    with bar as show, event.install_listener("numba:compile", _Compiling(show)):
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


def _ignore(phase: str, done: float) -> None:
    pass


class _Compiling(event.Listener):  # type: ignore[misc]
    def __init__(self, show: Listener) -> None:
        self._show, self._count = show, 0

    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("densigraph."):
            if not self._count:
                print(_COMPILING, file=sys.stderr)
            self._count += 1
            self._show(f"compiling kernel {self._count}", 0.0)

    def on_end(self, _: event.Event) -> None:
        pass
