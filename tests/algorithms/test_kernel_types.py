import importlib
import pkgutil
from collections import Counter

from densigraph import algorithms


def test_no_two_named_tuples_look_alike_to_numba():
    """It knows one by its name and fields. A twin sends every call down a slow path."""
    modules = pkgutil.walk_packages(algorithms.__path__, "densigraph.algorithms.")
    values = (vars(importlib.import_module(module.name)).values() for module in modules)
    kinds = {kind for each in values for kind in each if isinstance(kind, type)}
    looks = Counter((kind.__name__, kind._fields) for kind in kinds if hasattr(kind, "_fields"))
    assert len(looks) > 10
    assert [look for look, count in looks.items() if count > 1] == []
