"""A host's variables, as they are really typed, to checked values."""

from __future__ import annotations

import math
import os
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._core.errors import Refusal
from ...module_utils._core.option import Option, argument_spec
from .._codec import plain
from . import names
from .declared import VARIABLES

_OUR_PLAYBOOKS = Path(__file__).resolve().parents[3] / "playbooks"


class Variables:
    def __init__(
        self, typed: Mapping[str, Any], render: Callable[[str, object], object] = lambda _, value: value
    ) -> None:
        # Ansible's own, such as groups, are read from here.
        self.typed = typed
        self._render = render

    def __getitem__(self, name: str) -> Any:
        """Checked, and of its declared type. The default where it is empty, since some of them are safeguards."""
        option, typed = VARIABLES[name], self.value(name)
        return _READERS[option.type](option.default if typed == "" else typed, name, option)

    def value(self, name: str) -> Any:
        """As it is typed. The default only where it is unset."""
        option = VARIABLES[name]
        given = plain(self._render(name, self.typed[name])) if name in self.typed else None
        if given is None:
            return self.value(option.shared) if option.shared else option.default
        return given

    def overridden_by(self, values: Mapping[str, Any]) -> Variables:
        """The values are rendered already."""
        return Variables(
            ChainMap(dict(values), cast(Any, self.typed)),
            lambda name, typed: typed if name in values else self._render(name, typed),
        )

    def state(self, switch: str) -> str | None:
        typed = self.value(f"{switch}_state")
        if typed is not None and not isinstance(typed, str):
            raise Refusal(
                f"{switch}_state is {typed}, which is not a state; YAML reads a bare off, on, yes or no as a boolean. "
                "Write the state's name, such as disabled or original."
            )
        return (typed or "").strip().lower() or None

    def tasks_file(self, name: str) -> str:
        """Where the user's tasks are; empty if none are named."""
        return self.find_file(typed, name) if (typed := self[name]) else ""

    def find_file(self, typed: str, name: str) -> str:
        playbooks = Path(self.typed.get("playbook_dir", "."))
        # Our own restore.yml must not pass for the user's.
        beside = [] if playbooks.resolve() == _OUR_PLAYBOOKS else [playbooks]
        for folder in (*beside, Path.cwd()):
            # pathlib would raise for an unknown user's home, or for an overlong name.
            if os.path.isfile(path := folder / os.path.expanduser(typed)):
                return str(path.absolute())
        raise Refusal(
            f"{name} names {typed}, which is neither beside the playbook nor in the working directory. "
            "Give its full path."
        )

    def slips(self) -> dict[str, str]:
        return {
            name: f"{name} is not a variable of hotpath.linux, and has no effect. Did you mean {right}?"
            for name, right in names.near_misses(self.typed).items()
        }

    def require_safeguards(self) -> None:
        """Before a protection is given up. A warning would be read too late."""
        for name, right in names.near_misses(self.typed).items():
            if names.is_misspelt_safeguard(name, right) and self.value(right) in (VARIABLES[right].default, "", []):
                raise Refusal(f"{name} is not a variable of hotpath.linux. Did you mean {right}? If not, rename it.")


def truth(typed: object, variable: str) -> bool:
    """As argument_specs reads it. The filter bool takes a Y, which has passed there, for false."""
    try:
        return bool(boolean(typed or False))
    except TypeError:
        raise Refusal(f"{variable} must be true or false, and is '{typed}'.") from None


def items_of(typed: object) -> list[str]:
    """A list, also as Ansible's modules take one: a single item, or several with commas between."""
    items = typed if isinstance(typed, Sequence) and not isinstance(typed, str) else str(typed or "").split(",")
    return [text for item in items if (text := str(item).strip())]


def names_of(typed: object) -> list[str]:
    return [item.lower() for item in items_of(typed)]


def batch_sizes(typed: object, check_mode: bool) -> list[str]:
    """hotpath_serial, as Ansible's keyword serial takes it."""
    sizes = items_of(str(typed).strip("[]").replace("'", "")) if typed is not None else []
    if not all(re.fullmatch(r"-?\d+%?", size) for size in sizes):
        raise Refusal(f"hotpath_serial must be a number of hosts or a percentage, such as 2 or 25%, and is '{typed}'.")
    # A check changes nothing, so it need not take turns.
    return sizes or ["100%" if check_mode else "1"]


def _number(typed: object, name: str, option: Option) -> float:
    least, most, whole = option.least, option.most, option.type == "int"
    try:
        number = float(str(typed).rstrip("% " * name.endswith("percent")))
    except ValueError:
        number = math.nan
    if not (least <= number <= most and math.isfinite(number)) or (whole and not number.is_integer()):
        limits = f"from {least} to {most}" if math.isfinite(most) else f"from {least} up"
        kind = f"a whole number {limits}" if whole else f"a number {limits}, such as 2 or 2.5"
        raise Refusal(f"{name} must be {kind}, and is '{typed}'.")
    return int(number) if whole else number


def _text(typed: object, name: str, option: Option) -> str:
    text = str(typed or option.default or "").strip()
    # YAML reads a bare no as false, which is not an unset variable.
    if option.choices and (typed is False or text.lower() not in option.choices):
        raise Refusal(f"{name} must be one of {', '.join(option.choices)}, and is '{typed}'.")
    return text.lower() if option.choices else text


_READERS: dict[str, Callable[[object, str, Option], object]] = {
    "bool": lambda typed, name, _: truth(typed, name),
    "list": lambda typed, *_: items_of(typed),
    "int": _number,
    "float": _number,
    "str": _text,
}


def module_arguments(role: str, options: Mapping[str, Option], given: Mapping[str, object]) -> dict[str, Any]:
    """Converted as the module would, with its defaults."""
    validator = ArgumentSpecValidator(argument_spec(options))
    checked = validator.validate({name: one for name, one in given.items() if one is not None})
    if checked.error_messages:
        raise Refusal(f"A variable of the role {role} is wrong: {checked.error_messages[0]}.")
    return dict(checked.validated_parameters)
