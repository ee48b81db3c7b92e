"""What the commands on files show while they work. It all goes to standard error."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    """Print a line. A file's text may be in it, and must not reach the terminal as commands."""
    print(_UNPRINTABLE.sub(lambda mark: repr(mark[0])[1:-1], text), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A listener for a phase and the share that is done. It also shows kernels being compiled."""
    from numba.core import event
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("reading", total=1.0)
    compiled: set[str] = set()

    class Compiling(event.Listener):  # type: ignore[misc]
        def on_start(self, compiling: event.Event) -> None:
            function = compiling.data["dispatcher"].py_func
            if function.__module__.startswith("densigraph.algorithms."):
                if not compiled:
                    say("Compiling the kernels that this needs. Later runs will start at once.")
                compiled.add(function.__qualname__)
                bar.update(task, description=f"compiling kernel {len(compiled)}")

        def on_end(self, _: event.Event) -> None:
            pass

    def show(phase: str, done: float) -> None:
        bar.update(task, description=phase, completed=max(done, bar.tasks[0].completed))

    with bar, event.install_listener("numba:compile", Compiling()):
        yield show
