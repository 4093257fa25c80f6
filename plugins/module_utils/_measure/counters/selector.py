"""Selectors of series, as PromQL writes them: http_requests_total{code=~"5.."}. Pure."""

from __future__ import annotations

import json
import re
from typing import Mapping, NamedTuple

from ..._core.errors import Refusal

NAME = "__name__"
_MOST_CHARACTERS = 4000
_QUOTED = r"""(?:"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'|`[^`]*`)"""
_WHOLE = re.compile(r"([A-Za-z_:][\w:]*)?\s*(?:\{(.*)\})?", re.DOTALL | re.ASCII)
_MATCHER = re.compile(rf"\s*([A-Za-z_]\w*|{_QUOTED})\s*(?:(=~|!~|!=|=)\s*({_QUOTED})\s*)?(?:,|\Z)", re.ASCII)
_ESCAPES = {"\\": "\\", '"': '"', "'": "'", "n": "\n", "t": "\t"}


class Matcher(NamedTuple):
    label: str
    operator: str
    value: str

    def accepts(self, value: str) -> bool:
        fits = re.fullmatch(self.value, value, re.DOTALL) if "~" in self.operator else value == self.value
        return bool(fits) != self.operator.startswith("!")


class Selector(NamedTuple):
    name: str
    matchers: tuple[Matcher, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        """A label that is missing counts as empty."""
        return all(one.accepts(labels.get(one.label, "")) for one in self.matchers)

    def __str__(self) -> str:
        """Written anew, so that a query holds nothing but a selector."""
        is_plain = re.fullmatch(r"[A-Za-z_:][\w:]*", self.name, re.ASCII)
        inner = [] if is_plain else [f"{NAME}={_quoted(self.name)}"]
        inner += [f"{_label(one.label)}{one.operator}{_quoted(one.value)}" for one in self.matchers]
        return (self.name if is_plain else "") + (f"{{{','.join(inner)}}}" if inner else "")


def parse(text: str, variable: str = "The selector") -> Selector:
    if len(text) > _MOST_CHARACTERS:
        raise Refusal(f"{variable} is longer than the limit of {_MOST_CHARACTERS} characters.")
    try:
        return _parse(text.strip())
    except (ValueError, re.error) as error:
        raise Refusal(
            f"{variable} is '{text}', which is not a selector of one metric: {error}. Write it like "
            'http_requests_total{code=~"5.."}, without sum() or rate(). The series that match are summed.'
        ) from error


def _parse(text: str) -> Selector:
    if not (whole := _WHOLE.fullmatch(text)):
        raise ValueError("it must be a name, and then any labels in braces")
    names, matchers, inner, place = [whole[1]] if whole[1] else [], [], (whole[2] or "").strip(), 0
    while place < len(inner):
        if not (found := _MATCHER.match(inner, place)) or not (found[2] or found[1][0] in "\"'`"):
            raise ValueError("each label needs =, !=, =~ or !~, and then a value in quotes")
        place, label = found.end(), _unquoted(found[1])
        if not found[2] or (label, found[2]) == (NAME, "="):
            names.append(_unquoted(found[3] or found[1]))
        else:
            matchers.append(Matcher(label, found[2], _unquoted(found[3])))
            matchers[-1].accepts("")
    if len(names) != 1 or not names[0] or any(one.label == NAME for one in matchers):
        raise ValueError("it must name exactly one metric")
    return Selector(names[0], tuple(matchers))


def _unquoted(word: str) -> str:
    if word[0] not in "\"'":
        return word.strip("`")
    # People write "\d" in a regular expression, where PromQL wants the backslash twice.
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), word[1:-1])


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _label(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else _quoted(name)
