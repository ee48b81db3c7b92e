"""The examples in the docstrings and in the library's page print what they show."""

import doctest
import importlib

import pytest

from tests.servers import ROOT

SOURCES = [
    path.relative_to(ROOT)
    for folder in ("densigraph", "algorithms", "graph_store", "app")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("path", SOURCES, ids=str)
def test_docstrings(path):
    name = ".".join(path.with_suffix("").parts).removeprefix("densigraph.")
    outcome = doctest.testmod(
        importlib.import_module(f"densigraph.{name}".removesuffix(".__init__"))
    )
    assert outcome.attempted
    assert not outcome.failed


def test_the_library_s_page():
    outcome = doctest.testfile(str(ROOT / "docs/library.md"), module_relative=False)
    assert outcome.attempted
    assert not outcome.failed
