"""The base of the pydantic models whose fields are described by their docstrings."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel, Field


class Documented(BaseModel):
    """A model in which a field's docstring is its description.

    pydantic's `use_attribute_docstrings` searches the stack and all loaded modules for each
    class, which took half of the command's time.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        types = cls.__annotations__
        for name, text in _docstrings(cls.__module__).get(cls.__name__, {}).items():
            types[name] = Annotated[types[name], Field(description=text)]


@cache
def _docstrings(module: str) -> dict[str, dict[str, str]]:
    """For each class of a module, the docstring of each attribute."""
    docstrings: dict[str, dict[str, str]] = {}
    statements = ast.parse(inspect.getsource(sys.modules[module])).body
    for owner in (each for each in statements if isinstance(each, ast.ClassDef)):
        for pair in pairwise(owner.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docstrings.setdefault(owner.name, {})[name] = inspect.cleandoc(text)
    return docstrings
