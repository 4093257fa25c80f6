"""Each public role's defaults and meta, and the tasks of a switch's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from plugins.module_utils._core.option import Option
from plugins.module_utils._core.switch import Switch
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils import OLDEST_CORE
from plugins.plugin_utils._input.declared import ROLES, SHARED

from . import words
from .layout import yaml_text

_TASKS = """\
- name: Switch
  ansible.builtin.include_role:
    name: hotpath.linux.switch
  vars:
    __switch_name: {name}
"""


def copies() -> Iterator[tuple[str, str]]:
    of_variables = words.read(words.OF_VARIABLES)
    words.require_declared(of_variables["options"], SHARED, words.OF_VARIABLES)
    for name in ROLES:
        if name in SWITCHES:
            path, inherited = words.of_switch(name), words.read(words.OF_ALL_SWITCHES)["options"]
            said = _of_switch(SWITCHES[name], words.read(path))
        else:
            path, said = words.OF_VARIABLES, of_variables["roles"][name]
            inherited = words.read(said["options_from"])["options"] if "options_from" in said else {}
        words.require_declared(said["options"], [*ROLES[name], *said["shared"]], path)
        files = _files(name, said, [of_variables["options"], inherited, said["options"]])
        for file, text in files.items():
            yield f"roles/{name}/{file}", f"---\n{words.notice(path)}\n{text}"


def _of_switch(switch: Switch[Any], said: Mapping[str, Any]) -> dict[str, Any]:
    """In the form in which the other roles are described."""
    common = words.read(words.OF_ALL_SWITCHES)["role"]
    traits = [common["always"], *[common["timer"]] * bool(switch.timer), *[common["recreates"]] * switch.recreates]
    calls = f"Calls M(hotpath.linux.{switch.name}) and leaves its last result in C({switch.name}_result)."
    return {
        **said,
        "description": words.sentences(calls, *(trait.get("description", "") for trait in traits)),
        "shared": [name for trait in traits for name in trait.get("shared", [])],
        "examples": said["role_examples"],
    }


def _files(role: str, said: Mapping[str, Any], sources: list[Mapping[str, Any]]) -> dict[str, str]:
    entries, defaults = {}, {}
    for name, option in {**ROLES[role], **{name: SHARED[name] for name in said["shared"]}}.items():
        described, variable = words.described(name, *sources), name if name in SHARED else f"{role}_{name}"
        description = [_renamed(one, role) for one in words.sentences(described.description, described.in_role)]
        if option.shared:
            description.append(f"The default is O({option.shared}).")
            defaults[variable], option = _standing_in(option.shared), option._replace(default=None)
        elif name == "state":
            description.append("Unset, the role only gathers its facts.")
            option = option._replace(required=None)
        elif described.unset is not None:
            option = option._replace(default=described.unset)
        # A default for a shared variable would show in the play, and outlast the role.
        if option.default is not None and name not in SHARED:
            defaults[variable] = option.default
        added = words.if_later(described.version_added, said["version_added"])
        entries[variable] = words.entry(option, description, added)
    about = {key: said[key] for key in ("short_description", "version_added", "description", "examples")}
    return {
        "defaults/main.yml": yaml_text(defaults),
        "meta/argument_specs.yml": yaml_text({"argument_specs": {"main": {**about, "options": entries}}}),
        "meta/main.yml": _meta(said["short_description"]),
        **({"tasks/main.yml": _TASKS.format(name=role)} if role in SWITCHES else {}),
    }


def _renamed(sentence: str, role: str) -> str:
    """Its references to the module's options name the role's variables."""
    return re.sub(
        r"\bO\((\w+)", lambda found: f"O({role}_{found[1]}" if found[1] in ROLES[role] else found[0], sentence
    )


def _standing_in(shared: str) -> str:
    option: Option = SHARED[shared]
    default = str(option.default).lower() if option.type == "bool" else repr(option.default)
    return "{{ " + f"{shared} | default({default if option.default is not None else repr('') + ', true'})" + " }}"


def _meta(description: str) -> str:
    about = {
        "author": "hotpath.linux maintainers",
        "description": description,
        "license": "GPL-3.0-or-later",
        "min_ansible_version": ".".join(map(str, OLDEST_CORE)),
    }
    return yaml_text({"galaxy_info": about, "allow_duplicates": True})
