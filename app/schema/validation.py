"""Checking a user's JSON object against a model, with messages that say how to fix it."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from densigraph.app.schema.errors import Refusal

ModelT = TypeVar("ModelT", bound=BaseModel)

_MOST_FAULTS = 5


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A sentence that refuses a name and offers the nearest right one, or else all of them."""
    spellings = {_plain(option): option for option in known}
    close = get_close_matches(_plain(name[:100]), spellings, n=1)
    if close:
        hint = f"Did you mean {spellings[close[0]]!r}?"
    else:
        hint = f"Choose from: {', '.join(spellings.values())}." if spellings else "There are none."
    return f"Unknown {kind} {reprlib.repr(name)}. {hint}"


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def keys_of(model: type[BaseModel]) -> list[str]:
    """The keys of a model as users write them."""
    return [field.alias or name for name, field in model.model_fields.items()]


def validated(model: type[ModelT], data: object) -> ModelT:
    """`data` as a `model`, or a refusal that names the fields at fault."""
    try:
        checked = model.model_validate(data)
    except ValidationError as error:
        raise explained(error.errors(include_url=False), keys_of(model)) from None
    if isinstance(data, Mapping) and bool in map(type, data.values()):
        for key, name in zip(keys_of(model), model.model_fields, strict=True):
            if isinstance(data.get(key), bool) and not isinstance(getattr(checked, name), bool):
                raise Refusal(f"{key}: Input should be a number, not true or false.", field=key)
    return checked


def explained(faults: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> Refusal:
    """pydantic's errors as one refusal. Unknown keys come first, as they often cause the rest."""
    faults = sorted(faults, key=lambda fault: fault["type"] != "extra_forbidden")[:_MOST_FAULTS]
    message = " ".join(dict.fromkeys(_sentence(fault, keys) for fault in faults))
    place = faults[0]["loc"]
    return Refusal(message, field=str(place[0]) if place else None)


def _sentence(fault: Mapping[str, Any], keys: Sequence[str]) -> str:
    place, kind = fault["loc"], fault["type"]
    if kind == "extra_forbidden":
        if len(place) == 1:
            return unknown("key", str(place[0]), keys)
        return f"{place[0]}: unknown key {reprlib.repr(place[-1])}."
    if kind == "missing":
        return f"{place[0]} is required." if len(place) == 1 else f"{place[0]} needs {place[-1]}."
    if kind == "value_error":
        text = str(fault["ctx"]["error"]).rstrip(".")
    else:
        wanted = "Input should be a JSON object" if kind == "model_type" else fault["msg"]
        text = f"{wanted} (got {reprlib.repr(fault['input'])})"
    return f"{place[0]}: {text}." if place else f"{text}."
