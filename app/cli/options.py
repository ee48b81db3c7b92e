"""Command-line options made from the API's models, so that the two cannot differ."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer
from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from densigraph.app.schema.naming import kebab
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.json_text import parse_json

Command = TypeVar("Command", bound=Callable[..., None])
Given = Mapping[str, str | bool | None]
"""The generated options of a call, by their keys in the API."""


def fields_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def with_options(
    panels: Iterable[tuple[str, Mapping[str, FieldInfo]]],
) -> Callable[[Command], Command]:
    """Give a command an option for each field, under its panel's title. They come as `**given`."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        made = [
            _parameter(key, field, title)
            for title, fields in panels
            for key, field in fields.items()
        ]
        command.__signature__ = inspect.Signature([*own, *made])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in [*own, *made]}
        return command

    return decorate


def _parameter(key: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    kinds, name = _kinds(field.annotation), kebab(key)
    is_flag = kinds == [bool]
    words = dict.fromkeys(kind for kind in kinds if isinstance(kind, str))
    help = " ".join((field.description or "").split())
    if not all(f"`{word}`" in help for word in words):
        help += f" One of: {' '.join(words)}"
    has_default = type(field.default) in (int, float, str)
    option = typer.Option(
        f"--{name}/--no-{name}" if is_flag else f"--{name}",
        help=help.replace("`", ""),
        metavar=None if is_flag else "N" if {*kinds} <= {int, float} else "TEXT",
        show_default=str(field.default) if has_default else False,
        rich_help_panel=panel,
    )
    annotation: Any = Annotated[bool | None, option] if is_flag else Annotated[str | None, option]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(f"{key}_", keyword, default=None, annotation=annotation)


def _kinds(annotation: Any) -> list[Any]:
    """The plain types and the literal words that an annotation allows."""
    arguments = get_args(annotation)
    if get_origin(annotation) is Literal:
        return list(arguments)
    if get_origin(annotation) is Annotated:
        return _kinds(arguments[0])
    if not arguments:
        return [] if annotation in (type(None), ...) else [annotation]
    return [kind for argument in arguments for kind in _kinds(argument)]


def values_for(fields: Mapping[str, FieldInfo], given: Given) -> dict[str, Any]:
    """What was given for these fields, as the JSON that the API would get."""
    texts = {key: given.get(f"{key}_") for key in fields}
    return {
        key: text if isinstance(text, bool) else _value(text, fields[key])
        for key, text in texts.items()
        if text is not None
    }


def _value(text: str, field: FieldInfo) -> Any:
    """The first reading that has the field's type: JSON, `a,b` as a list, or the text itself."""
    items = [item.strip() for item in text.split(",")]
    readings: list[Any] = [items, text] if len(items) > 1 else [text, items]
    for spelled in (f"[{text}]", text):
        with suppress(InvalidData):
            readings.insert(0, parse_json(spelled))
    adapter: TypeAdapter[Any] = TypeAdapter(field.annotation or Any)
    for reading in readings:
        with suppress(ValueError):
            if reading is not None:
                adapter.validate_python(reading)
                return reading
    return readings[0]
