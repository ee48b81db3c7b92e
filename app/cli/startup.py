"""What a command does so that its imports take less time."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _NoPandas:
    """An import hook under which pandas seems not to be installed."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Import with no garbage collection, and without pandas.

    Modules last as long as the process, so the collector need never scan them, not even at the
    exit. pyarrow imports pandas if it can, once, and the commands have no use for it.
    """
    hook = _NoPandas()
    sys.meta_path.insert(0, hook)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.meta_path.remove(hook)
