"""The one declaration of a module's option or a variable. `make generate` copies it into the docs and the roles."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from .errors import Refusal

_OF_ANSIBLE = ("type", "elements", "required", "choices", "default", "no_log", "options")


class Option(NamedTuple):
    # These mean what they do in an argument spec.
    type: str
    default: Any = None
    elements: str | None = None
    choices: Sequence[str] | None = None
    required: bool | None = None
    no_log: bool | None = None
    options: Mapping[str, Option] | None = None
    # Of a number.
    least: float = 0
    most: float = float("inf")
    # The variable that stands in where the role's own is unset.
    shared: str = ""

    def require_within(self, name: str, value: float | None) -> None:
        if value is None or not self.least <= value <= self.most:
            raise Refusal(f"{name} must be from {self.least} to {self.most}, and is {value}.")


NAMES = Option("list", [], "str")
ACCEPT = NAMES._replace(shared="hotpath_accept")
SERVICES = NAMES._replace(shared="hotpath_services")
# All the options of a private module that does several things.
JOB = {"job": Option("str", required=True), "arguments": Option("dict", {})}


def argument_spec(options: Mapping[str, Option]) -> dict[str, dict[str, Any]]:
    specs = {}
    for name, option in options.items():
        given = {**option._asdict(), "options": option.options and argument_spec(option.options)}
        specs[name] = {key: given[key] for key in _OF_ANSIBLE if given[key] is not None}
    return specs
