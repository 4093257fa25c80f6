"""Each switch's module and action, their doc fragment, and the generated parts of the other modules."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from plugins.module_utils._core.option import NAMES, Option
from plugins.module_utils._core.switch import COMMON_OPTIONS, PRIVATE_OPTIONS, TIMER_OPTIONS, Switch
from plugins.module_utils._measure.load.options import OPTIONS
from plugins.module_utils._switches.register import SWITCHES

from . import words
from .layout import yaml_text

_LICENCE = "# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)"
_MODULE = '''\
#!/usr/bin/python
{head}

DOCUMENTATION = r"""
{documentation}"""

EXAMPLES = r"""
{examples}"""

RETURN = r"""
{returns}"""

from ansible.module_utils.basic import AnsibleModule

{imports}


def main() -> None:
    {run}(AnsibleModule(argument_spec=SWITCH.argument_spec, supports_check_mode=True), SWITCH)


if __name__ == "__main__":
    main()
'''
_ACTION = """\
{head}

from ..plugin_utils._change.timed_action import TimedAction


class ActionModule(TimedAction):
    switch = "{name}"
"""
_FRAGMENT = '''\
{head}


class ModuleDocFragment:
    DOCUMENTATION = r"""
{common}"""

    TIMER = r"""
{timer}"""
'''


def copies() -> Iterator[tuple[str, str]]:
    yield "plugins/doc_fragments/switch.py", _fragment()
    for name, switch in SWITCHES.items():
        yield f"plugins/modules/{name}.py", _module(switch)
        if switch.timer:
            yield f"plugins/action/{name}.py", _ACTION.format(head=_head(words.of_switch(name)), name=name)
    of_load = words.read(words.OF_THE_LOAD)["options"]
    words.require_declared(of_load, OPTIONS, words.OF_THE_LOAD)
    yield _filled("plugins/modules/http_benchmark.py", _options(OPTIONS, of_load))
    yield _filled("plugins/modules/overhead_facts.py", *_of_facts())


def _head(source: str) -> str:
    return f"{_LICENCE}\n{words.notice(source)}\n\nfrom __future__ import annotations"


def _options(options: Mapping[str, Option], source: Mapping[str, Any]) -> dict[str, Any]:
    entries = {}
    for name, option in options.items():
        said = words.described(name, source)
        # Only the action of a switch with a timer reads variables.
        shared = f"The variable C({option.shared}) replaces the default." if option.shared else ""
        description = words.sentences(said.description, shared if name in TIMER_OPTIONS else "")
        entries[name] = words.entry(option, description, said.version_added)
        if option.options:
            entries[name]["suboptions"] = _options(option.options, said.suboptions)
    return entries


def _fragment() -> str:
    said, timer = words.read(words.OF_ALL_SWITCHES), {**TIMER_OPTIONS, **PRIVATE_OPTIONS}
    words.require_declared(said["options"], [*COMMON_OPTIONS, *timer], words.OF_ALL_SWITCHES)
    return _FRAGMENT.format(
        head=_head(words.OF_ALL_SWITCHES),
        common=yaml_text({"options": _options(COMMON_OPTIONS, said["options"]), **said["module"]}),
        timer=yaml_text({"options": _options(timer, said["options"])}),
    )


def _module(switch: Switch[Any]) -> str:
    path = words.of_switch(switch.name)
    said, own = words.read(path), {"state": switch.public_options["state"], **switch.options}
    words.require_declared(
        [*switch.cumulative, *switch.protective, *switch.narrowing], own, f"The switch {switch.name}"
    )
    documentation = {
        **{key: said[key] for key in ("module", "short_description", "version_added")},
        "extends_documentation_fragment": [
            "hotpath.linux.switch",
            *["hotpath.linux.switch.timer"] * bool(switch.timer),
        ],
        "description": said["description"],
        "options": _options(own, said["options"]),
    }
    returns = {**said.get("returns", {}), **words.read(words.OF_ALL_SWITCHES)["returns"]}
    if missing := switch.returns.keys() - returns.keys():
        raise words.Mismatch(f"{path} does not describe the return value {', '.join(sorted(missing))}.")
    for returned in returns.values():
        if not words.if_later(returned.get("version_added", ""), said["version_added"]):
            returned.pop("version_added", None)
    home, run = ("_timer", "run_timed_switch") if switch.timer else ("_core", "run_switch")
    imports = [f"{home}.entry import {run}", f"_switches.{path.split('/')[-2]}.switch import SWITCH"]
    return _MODULE.format(
        head=_head(path),
        documentation=yaml_text(documentation),
        examples=said["examples"],
        returns=yaml_text(returns),
        imports="\n".join(f"from ..module_utils.{one}" for one in sorted(imports)),
        run=run,
    )


def _of_facts() -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of overhead_facts that name things, and the switches' facts."""
    said = {name: words.read(words.of_switch(name)) for name in SWITCHES}
    options, facts = {}, {}
    for option in dict.fromkeys(option for switch in SWITCHES.values() for option in switch.cumulative):
        descriptions = words.sentences(*(one["options"].get(option, {}).get("in_facts", "") for one in said.values()))
        if not descriptions:
            raise words.Mismatch(f"overhead_facts takes {option}, but no documentation.yml gives its in_facts.")
        options[option] = words.entry(NAMES, descriptions, "")
    for name, one in said.items():
        # The module is as old as the collection.
        added = words.if_later(one["version_added"], "0.1.0")
        facts[f"hotpath_{name}"] = words.entry(Option("dict"), words.sentences(one["fact"]), added)
    return options, facts


def _filled(path: str, *parts: Mapping[str, Any]) -> tuple[str, str]:
    """Each part takes the place of all between a notice and the end of its string."""
    first, *pieces = re.split(r'(?ms)^( *# Generated by [^\n]*\n).*?^(?=""")', (words.ROOT / path).read_text())
    for notice, rest, part in zip(pieces[::2], pieces[1::2], parts, strict=True):
        first += notice + yaml_text(part, notice.index("#")) + rest
    return path, first
