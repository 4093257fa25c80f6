"""Dataclasses to JSON's values and back."""

from __future__ import annotations

import dataclasses
import functools
import json
import types
import typing
from typing import Any, TypeVar

Kind = TypeVar("Kind")
_hints = functools.cache(typing.get_type_hints)


def plain(value: object) -> Any:
    """A copy without dataclasses, and without Ansible's own kinds of string, list and mapping."""
    return json.loads(json.dumps(value, default=_fields_or_text))


def _fields_or_text(value: Any) -> object:
    if not dataclasses.is_dataclass(value):
        return str(value)
    return {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}


def decode(kind: type[Kind], data: object) -> Kind:
    """Ignores keys that the class lacks. Raises TypeError where the data do not fit."""
    return typing.cast(Kind, _decode(kind, data))


def _decode(kind: Any, data: Any) -> Any:
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return None if data is None else _decode(inner[0], data)
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        given = _fitting(dict, data)
        return kind(**{name: _decode(hint, given[name]) for name, hint in _hints(kind).items() if name in given})
    if origin is dict:
        return {key: _decode(inner[1], value) for key, value in _fitting(dict, data).items()}
    if origin in (list, tuple):
        return origin(_decode(inner[0], item) for item in _fitting(list, data))
    if origin is typing.Literal and data not in inner:
        raise TypeError(f"{data!r} is not one of {', '.join(inner)}")
    return data if kind is Any or origin else _fitting((int, float) if kind is float else kind, data)


def _fitting(kind: Any, data: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"{data!r:.40} is of the wrong type")
    return data
