"""Reads hotpath_steps."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml
from ansible.errors import AnsibleError

from ....module_utils._core.errors import Refusal
from ....module_utils._switches.register import SWITCHES
from ..._input import requests
from ..._input.decision import ADDED_TO
from ..._input.requests import Parameters
from ..._input.variables import Variables, items_of, names_of
from ..log.model import TOTAL, OwnTasks

MAX_STEPS = 50
_NAME = re.compile(r"\w[\w .+=-]{0,59}")
_FORMS = (
    "Write a step of your own as {name: NAME, apply: FILE, undo: FILE}, and one with options as "
    "{name: NAME, SWITCH_state: STATE}."
)
# By variable that a step may set, its switch.
_SWITCH_OF = {
    f"{name}_{option}": name for name, switch in SWITCHES.items() for option in ("state", "accept", *switch.options)
}
_FILE, _WORD = re.compile(rb"[\w./-]+\.\w+"), re.compile(rb"[A-Za-z_]\w*")
_RESTART = re.compile(
    rb"\b(restart(ed)?|reboot|stopped|recreate)\b|\b(systemctl|service|docker|podman)\b.* (stop|kill|rm)\b"
    # These recreate a container whose options have changed, and we do not read a role's tasks.
    rb"|compose|(docker|podman)_container\b|(include|import)_role"
)
_PROSE = re.compile(rb"(?m)(^|\s)#.*|^[ \t]*- name:.*")
_SOURCES = (".yml", ".yaml", ".j2")
# Ansible's own differ from run to run, and ours are compared where they matter.
_NOT_THE_USERS = re.compile(r"(ansible|hotpath|benchmark)_.*|__.*|vars|hostvars|groups|omit|play_hosts|environment")


@dataclass(frozen=True)
class AskedStep:
    # By switch.
    requests: dict[str, Parameters] = field(default_factory=dict)
    own: OwnTasks | None = None
    is_priced: bool = False


def steps_in(variables: Variables) -> dict[str, AskedStep]:
    typed = _as_list(variables.value("hotpath_steps"))
    if not typed or not all(map(_as_list, typed)):
        raise Refusal(
            "Name the steps to try, as in hotpath_steps: [FIRST, [THESE, TOGETHER], LAST]. "
            f"The switches are {', '.join(SWITCHES)}."
        )
    if len(typed) > MAX_STEPS:
        raise Refusal(f"hotpath_steps has {len(typed)} steps, and the limit is {MAX_STEPS}. Tune them in parts.")
    variables.require_safeguards()
    # A switch that stands by its bare name has the same options wherever it stands.
    bare = [name for one in typed if not isinstance(one, Mapping) for name in _switches(one)]
    steps = [_named(one, variables) if isinstance(one, Mapping) else _bare(one, variables) for one in typed]
    for names in (bare, [name.lower() for name, dummy in steps]):
        for name, count in Counter(names).items():
            if count > 1:
                raise Refusal(f"{name} is in hotpath_steps twice. Name it once, or give each a name of its own.")
    return _with_pricing(dict(steps), names_of(variables.value("hotpath_price_each")))


def _with_pricing(steps: dict[str, AskedStep], switches: Sequence[str]) -> dict[str, AskedStep]:
    offering = [name for name, switch in SWITCHES.items() if "parts" in switch.returns]
    for switch in switches:
        if switch not in offering:
            raise Refusal(f"hotpath_price_each has '{switch}'. It takes switches with parts: {', '.join(offering)}.")
        having = [step for step in steps.values() if switch in step.requests]
        if sum(len(step.requests) for step in having) > 1:
            raise Refusal(
                f"To measure the parts of {switch} separately, give it one step of its own in hotpath_steps, and no "
                "other. Or leave it out of hotpath_price_each."
            )
    return {name: replace(step, is_priced=not set(switches).isdisjoint(step.requests)) for name, step in steps.items()}


def _bare(typed: object, variables: Variables) -> tuple[str, AskedStep]:
    switches = _switches(typed)
    way_out = "Leave {0} out of hotpath_steps, or unset the state for tune with '-e {0}_state='."
    return " + ".join(switches), AskedStep(_requests(switches, variables, way_out))


def _switches(typed: object) -> list[str]:
    names = [str(name).strip().lower() for name in _as_list(typed)]
    for name in names:
        if name not in SWITCHES:
            raise Refusal(f"'{name}' in hotpath_steps is not one of {', '.join(SWITCHES)}. {_FORMS}")
    return names


def _named(typed: Mapping[str, Any], variables: Variables) -> tuple[str, AskedStep]:
    given = {str(key).strip().lower(): value for key, value in typed.items()}
    name = str(given.pop("name", None) or "").strip()
    if not _NAME.fullmatch(name) or name.lower() == TOTAL:
        raise Refusal(
            f"A step in hotpath_steps has the name '{name}'. Give it one of at most 60 letters, digits, spaces and "
            f"hyphens, other than {TOTAL}. {_FORMS}"
        )
    if set(given) == {"apply", "undo"}:
        if name.lower() in SWITCHES:
            raise Refusal(f"{name} is the name of a switch. Give your own step another.")
        return name, AskedStep(own=_own(name, given, variables))
    if unknown := [key for key in given if key not in (*_SWITCH_OF, "apply", "undo")]:
        raise Refusal(f"The step {name} in hotpath_steps has {', '.join(unknown)}, which a step cannot set. {_FORMS}")
    if not given or not set(given) <= set(_SWITCH_OF):
        raise Refusal(f"The step {name} in hotpath_steps has {', '.join(given) or 'only a name'}. {_FORMS}")
    switches = list(dict.fromkeys(_SWITCH_OF[key] for key in given))
    # A protection that the host keeps stays, as it does under the decision.
    given.update({key: [*items_of(variables.value(key)), *items_of(given[key])] for key in ADDED_TO if key in given})
    try:
        return name, AskedStep(_requests(switches, variables.overridden_by(given), "Give the step another {0}_state."))
    except Refusal as error:
        raise Refusal(f"The step {name} in hotpath_steps cannot be tried. {error}") from error


def _requests(switches: Sequence[str], variables: Variables, way_out: str) -> dict[str, Parameters]:
    for name in switches:
        if name in requests.skipped(variables):
            raise Refusal(f"This host has {name} in hotpath_skip. Tune on another, or take it out of hotpath_steps.")
        if (state := variables.state(name)) in SWITCHES[name].undoing:
            raise Refusal(f"{name}_state is {state}, which leaves nothing to measure. {way_out.format(name)}")
    return {name: requests.parameters(name, requests.worth_trying(name, variables), variables) for name in switches}


def _own(name: str, given: Mapping[str, Any], variables: Variables) -> OwnTasks:
    """Both files are read now, so that a slip in the undo does not show only once the step is applied."""
    if not all(isinstance(file, str) and file.strip() for file in given.values()):
        raise Refusal(f"The step {name} in hotpath_steps must name one file for apply, and one for undo. {_FORMS}")
    paths = [variables.find_file(given[key], f"{key} of the step {name}") for key in ("apply", "undo")]
    try:
        texts = [Path(path).read_bytes() for path in paths]
    except OSError as error:
        raise Refusal(f"A file of the step {name} cannot be read: {str(error).rstrip('.')}.") from error
    for path, text in zip(paths, texts, strict=True):
        try:
            tasks = yaml.compose(text, yaml.SafeLoader)
        except yaml.YAMLError as error:
            raise Refusal(f"{path}, of the step {name}, is not valid YAML: {' '.join(str(error).split())}") from error
        items = tasks.value if isinstance(tasks, yaml.SequenceNode) else []
        if not items or not all(isinstance(one, yaml.MappingNode) and not _is_play(one) for one in items):
            raise Refusal(f"{path}, of the step {name}, must be a list of tasks, as for include_tasks.")
    if Path(paths[0]).samefile(paths[1]):
        raise Refusal(f"The step {name} has one file for apply and undo. Give it one for each.")
    texts = _texts_behind(paths, variables)
    restarts = any(_RESTART.search(_PROSE.sub(b"", text)) for text in texts)
    return OwnTasks(paths[0], paths[1], hashlib.sha256(b"\0".join(texts)).hexdigest(), restarts)


def _is_play(task: yaml.MappingNode) -> bool:
    return any(key.value == "hosts" for key, dummy in task.value)


def _as_list(value: object) -> Sequence[Any]:
    """`-e name=a,b` and `-e name=[a,[b,c]]` both arrive as text."""
    if isinstance(value, str):
        try:
            value = yaml.safe_load(value if value.lstrip().startswith("[") else f"[{value}]")
        # The second is for what only looks like a date or a number.
        except (yaml.YAMLError, ValueError) as error:
            raise Refusal(f"hotpath_steps is not a list: '{value}'. Write it as [a,[b,c]].") from error
    return value if isinstance(value, Sequence) else [] if value is None else [value]


def _texts_behind(paths: Sequence[str], variables: Variables) -> list[bytes]:
    """The files, the tasks and templates that they name, and the variables that any of them names.

    A resumed tuning measures a step of the user's own again if these have changed.
    """
    files = [Path(path) for path in paths]
    folders = list(dict.fromkeys(file.parent / below for file in files for below in ("", "templates")))
    unread, texts, names = deque(file.read_bytes() for file in files), [], set()
    while unread:
        texts.append(text := unread.popleft())
        for file in (folder / word.decode() for word in _FILE.findall(text) for folder in folders):
            with contextlib.suppress(OSError):
                if file.resolve() not in files and file.suffix in _SOURCES and file.is_file():
                    unread.append(file.read_bytes())
                    files.append(file.resolve())
        for name in (word.decode() for word in _WORD.findall(text)):
            if name not in names and name in variables.typed and not _NOT_THE_USERS.fullmatch(name):
                names.add(name)
                # As it was typed, since it may be a template that only the tasks can render. A vault may be locked.
                with contextlib.suppress(AnsibleError):
                    unread.append(f"{name}={variables.typed[name]!r}".encode(errors="replace"))
    return texts
