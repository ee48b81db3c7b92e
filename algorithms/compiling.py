"""Word of each compile, for those who show it or share its work."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import count

from numba.core import event


def on_compile(listener: Callable[[int], None]) -> AbstractContextManager[object]:
    """While this lasts, `listener` hears 1, 2, 3 and so on as each of our functions is compiled."""
    numbers = count(1)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, compiling: event.Event) -> None:
            if compiling.data["dispatcher"].py_func.__module__.startswith("densigraph."):
                listener(next(numbers))

        def on_end(self, _: event.Event) -> None:
            pass

    listening: AbstractContextManager[object] = event.install_listener("numba:compile", Listener())
    return listening
