"""YAML as a person would lay it out. PyYAML's own lines overrun their width, and it indents no list."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

WIDTH = 120


def yaml_text(data: Mapping[str, Any], indent: int = 0) -> str:
    text = "".join(f"{line}\n" for line in _mapping(data, " " * indent))
    if yaml.safe_load(text) != json.loads(json.dumps(data)):
        raise ValueError(f"This would not be read back as it is meant:\n{text}")
    return text


def _mapping(data: Mapping[str, Any], margin: str) -> Iterator[str]:
    inner = f"{margin}  "
    for key, value in data.items():
        if isinstance(value, Mapping) and value and key not in ("default", "sample"):
            yield f"{margin}{key}:"
            yield from _mapping(value, inner)
        elif isinstance(value, str) and value.endswith("\n"):
            yield f"{margin}{key}: |"
            yield from textwrap.indent(value, inner).splitlines()
        elif isinstance(value, list) and any(" " in str(item) for item in value):
            yield f"{margin}{key}:"
            for item in value:
                yield from _wrapped(f"{inner}- {_scalar(item)}", f"{inner}  ")
        else:
            yield from _wrapped(f"{margin}{key}: {_scalar(value) if isinstance(value, str) else flow(value)}", inner)


def _wrapped(line: str, margin: str) -> list[str]:
    return textwrap.wrap(line, WIDTH, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False)


def flow(value: object) -> str:
    """On one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {flow(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    return _scalar(value) if isinstance(value, str) and not set(value) & set(",:") else json.dumps(value)


def _scalar(text: str) -> str:
    """Quoted only where it has to be."""
    try:
        return text if yaml.safe_load(text) == text else json.dumps(text)
    except yaml.YAMLError:
        return json.dumps(text)
