# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the playbook tune, whose whole state is results.json: each event reads it, changes it and saves it."""

from __future__ import annotations

import contextlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import HotpathError, Refusal
from ..module_utils._switches.register import SWITCHES
from ..plugin_utils import _announcements, _plan, _tuning
from ..plugin_utils._results import plain, readable


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = plain(self._task.args)
        event = arguments.pop("event")
        try:
            match event:
                case "open":
                    answer = _open(task_vars, **arguments)
                case "claim":
                    answer = _claim(task_vars)
                case "begin":
                    answer = _begin(task_vars, self._task.check_mode)
                case "end":
                    with _under_way(task_vars) as stored:
                        answer = {"problem": _tuning.ending(stored, _now())}
                case _:
                    with _under_way(task_vars) as stored:
                        answer = _go_on(stored, task_vars, event, arguments)
        except HotpathError as error:
            return {"failed": True, "msg": str(error)}
        except OSError as error:
            return {"failed": True, "msg": f"Could not use the results: {error}. Check hotpath_results_dir."}
        return {"changed": False, **answer}


def _open(variables: Any, folder: object, resume: object) -> dict[str, Any]:
    try:
        opened = {"folder": str(Path(str(folder)).expanduser().resolve()), "resume": boolean(resume)}
    except TypeError:
        raise Refusal(f"hotpath_resume must be true or false, and is '{resume}'.") from None
    asked = _of_each_canary(variables, "__tune_asked")
    with _earlier(opened) as earlier:
        return {**opened, "leftovers": _plan.leftovers(earlier, asked)}


def _claim(variables: Any) -> dict[str, Any]:
    leftover = plain(variables["__tune_opened"]["leftovers"][variables["inventory_hostname"]])
    _plan.require_ours(leftover, _switches(variables))
    return {}


def _begin(variables: Any, check_mode: bool) -> dict[str, Any]:
    opened, plans = variables["__tune_opened"], _of_each_canary(variables, "__tune_plan")
    if check_mode and opened["leftovers"]:
        return {"lines": ["tune would undo what an interrupted tuning left switched, and then plan the rest."]}
    with _earlier(opened) as earlier:
        stored, remarks = _plan.begin(earlier, plans, _now())
    stored["run"] = uuid.uuid4().hex
    if not check_mode:
        _path(opened).parent.mkdir(parents=True, exist_ok=True)
        _save(_path(opened), stored)
    return {"run": stored["run"], "lines": [*remarks, *_announcements.plan(stored)]}


def _go_on(stored: _plan.Stored, variables: Any, event: str, arguments: dict[str, Any]) -> dict[str, Any]:
    tuning = _tuning.Tuning(stored, variables["__tune_step"], variables["inventory_hostname"])
    switches = _switches(variables)
    # Any event may follow a switch. The event `switched` asks for nothing more.
    tuning.switched(switches)
    events: dict[str, Callable[[], dict[str, Any]]] = {
        "turn": tuning.turn,
        "switched": dict,
        "sample": lambda: tuning.sample(
            plain(variables["benchmark_result"]), switches, arguments["machine"], time.time()
        ),
        "profile": lambda: tuning.profile(arguments["profile"]),
        "rested": tuning.rested,
        "failure": lambda: tuning.failure(arguments["cause"]),
        "judge": tuning.judge,
        "keep": tuning.keep,
        "kept": tuning.kept,
    }
    return events[event]()


def _switches(variables: Any) -> Any:
    """The latest result of each switch that was called on this canary."""
    results = {name: variables.get(f"{name}_result", {}) for name in SWITCHES}
    # Not the whole: Ansible keeps a result's warnings as objects of its own.
    keys = ("pending", "earlier_state", "applied_at")
    return plain({name: {key: result[key] for key in keys if key in result} for name, result in results.items()})


@contextlib.contextmanager
def _under_way(variables: Any) -> Iterator[_plan.Stored]:
    path = _path(variables["__tune_opened"])
    stored = json.loads(path.read_bytes())
    if stored["run"] != variables["__tune_begun"]["run"]:
        raise Refusal(f"Another tuning has taken over {path}. Give each its own hotpath_results_dir.")
    if (lost := _lost(variables)) and not stored["failure"]:
        # The next canary must not be rebooted while this one is down.
        stored["failure"] = f"{lost} was lost."
    yield stored
    _save(path, stored)


def _lost(variables: Any) -> str:
    return ", ".join(
        name for name in variables["ansible_play_hosts_all"] if name not in variables["ansible_play_hosts"]
    )


def _of_each_canary(variables: Any, name: str) -> Any:
    if lost := _lost(variables):
        raise Refusal(f"{lost} could not be planned, so no canary is tuned.")
    return plain({canary: variables["hostvars"][canary][name] for canary in variables["ansible_play_hosts"]})


@contextlib.contextmanager
def _earlier(opened: Any) -> Iterator[_plan.Stored | None]:
    path = _path(opened)
    if not opened["resume"] or not path.exists():
        yield None
        return
    try:
        yield dict(readable(json.loads(path.read_bytes()), path.name))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal(f"{path} is damaged ({error!r}). Move it away, or {_plan.AFRESH}.") from error


def _path(opened: Any) -> Path:
    return Path(opened["folder"], "results.json")


def _save(path: Path, stored: _plan.Stored) -> None:
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("w") as file:
        file.write(json.dumps(stored, indent=1) + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
