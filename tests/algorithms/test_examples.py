"""The examples in the algorithms' docstrings run, and print what they say."""

import doctest
import importlib
import pkgutil

from densigraph import algorithms


def test_docstring_examples():
    found = pkgutil.walk_packages(algorithms.__path__, "densigraph.algorithms.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in found]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0
