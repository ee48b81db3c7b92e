"""The progress bar of the estimators and the commands, on standard error or in a notebook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

_COMPILING = "Compiling the kernels that this needs. Later runs will start at once."


@contextmanager
def progress_bar(*, always: bool = False) -> Iterator[Callable[[str, float], None]]:
    """A listener for a phase and the share that is done. It also shows kernels being compiled.

    Unless `always`, the bar is shown only on a terminal, and goes when the work ends.
    """
    console = Console(stderr=True)
    columns = SpinnerColumn(), *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    is_shown = always or console.is_terminal
    bar = Progress(*columns, console=console, transient=not always, disable=not is_shown)
    task = bar.add_task("reading", total=1.0)
    compiled: set[str] = set()

    class Compiling(event.Listener):  # type: ignore[misc]
        def on_start(self, compiling: event.Event) -> None:
            function = compiling.data["dispatcher"].py_func
            if function.__module__.startswith("densigraph."):
                if not compiled:
                    console.out(_COMPILING, highlight=False)
                compiled.add(function.__qualname__)
                bar.update(task, description=f"compiling kernel {len(compiled)}")

        def on_end(self, _: event.Event) -> None:
            pass

    def show(phase: str, done: float) -> None:
        bar.update(task, description=phase, completed=max(done, bar.tasks[0].completed))

    with bar, event.install_listener("numba:compile", Compiling()):
        yield show
        show("done", 1.0)
