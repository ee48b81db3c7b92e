"""A kernel uses only the source that its cache is keyed on, or an edit would leave it stale."""

import ast
import dis
import importlib
import inspect
import pkgutil
from functools import cache
from pathlib import Path

from numba.extending import is_jitted

import densigraph
from densigraph import algorithms
from densigraph.algorithms.kernels.disk_cache import DiskCache, covered_sources


def compiled_functions():
    for found in pkgutil.walk_packages(algorithms.__path__, "densigraph.algorithms."):
        for value in vars(importlib.import_module(found.name)).values():
            if is_jitted(value) and value.__module__ == found.name:
                yield value


def globals_read(code):
    """The global names in a function's body, and in the functions defined there."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(globals_read(each) for each in code.co_consts if inspect.iscode(each)))


@cache
def syntax_of(module_name):
    return ast.parse(inspect.getsource(importlib.import_module(module_name)))


def sources_of(module_name, name):
    """The project's files that decide a global's value, through imports and other constants."""
    module = importlib.import_module(module_name)
    files = {Path(module.__file__).resolve()}
    value = vars(module).get(name)
    if inspect.ismodule(value) and value.__name__.startswith(densigraph.__name__):
        files.add(Path(value.__file__).resolve())
    for statement in syntax_of(module_name).body:
        if isinstance(statement, ast.ImportFrom) and statement.module.startswith("densigraph"):
            for alias in statement.names:
                if (alias.asname or alias.name) == name:
                    files |= sources_of(statement.module, alias.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
            if name in {node.id for node in names} - read:
                files = files.union(*(sources_of(module_name, other) for other in read))
    return files


def uncovered(function):
    folder = Path(inspect.getfile(function)).parent
    covered = {source.resolve() for source in covered_sources(folder)}
    names = globals_read(function.__code__)
    return sorted(name for name in names if sources_of(function.__module__, name) - covered)


def test_kernels_use_only_what_their_cache_key_covers():
    functions = [compiled.py_func for compiled in compiled_functions()]
    assert len(functions) > 100
    assert {f"{f.__module__}.{f.__name__}": uncovered(f) for f in functions if uncovered(f)} == {}


def test_the_check_sees_a_call_into_another_folder():
    from densigraph.algorithms.subclu import _labels

    assert {"PointSpace", "number_clusters"} <= set(uncovered(_labels))


def test_every_kernel_is_made_by_the_two_decorators():
    for compiled in compiled_functions():
        assert isinstance(compiled._cache, DiskCache) or compiled.targetoptions["forceinline"]
