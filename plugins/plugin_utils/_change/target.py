"""All that a job can do to its host. A call that fails raises a HotpathError."""

from __future__ import annotations

import functools
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from ...module_utils._core.errors import HotpathError, Unreachable
from ...module_utils._core.machine import DRAINED
from ...module_utils._switches.register import SWITCHES
from .._ansible.remote import Remote
from .._ansible.replay import Replay, UserTasks
from .._codec import decode
from .._input.requests import Parameters, without_urls
from . import liveness, outside
from .confirmation import call_switch
from .model import Result, Survey
from .policy import Policy

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Own = TypeVar("Own", bound="Target")
# SSH answers before the services are up.
_HAS_BOOTED = "sh -c '! systemctl is-system-running | grep -qE \"initializing|starting\"'"


def recorded(
    method: Callable[Concatenate[Own, Arguments], Returned],
) -> Callable[Concatenate[Own, Arguments], Returned]:
    @functools.wraps(method)
    def call(target: Own, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Returned:
        name = " ".join([method.__name__, *(one for one in arguments if isinstance(one, str))])
        return target.once(lambda: method(target, *arguments, **named), name)

    return call


class Target:
    def __init__(self, remote: Remote, replay: Replay) -> None:
        self._remote = remote
        self._replay = replay

    @property
    def check_mode(self) -> bool:
        return self._remote.check_mode

    def once(self, call: Callable[[], Returned], name: str = "") -> Returned:
        return self._replay.once(call, name)

    def run_tasks(self, tasks: UserTasks) -> None:
        self._replay.pause_for(tasks)

    def _job(self, module: str, job: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return self._remote.require(self._remote.module(module, {"job": job, "arguments": arguments}))

    @recorded
    def survey(
        self,
        requests: Mapping[str, Parameters],
        with_drift: bool = False,
        earlier: Mapping[str, Parameters] | None = None,
    ) -> Survey:
        """`earlier` will be in effect by then."""
        wanted, before = (
            {name: without_urls(asked) for name, asked in one.items()} for one in (requests, earlier or {})
        )
        job, arguments = "roll_out" if with_drift else "plan", {"wanted": wanted, "earlier": before}
        survey = decode(Survey, self._job("_survey", job, arguments))
        if survey.was_recreating and self.check_mode:
            self._remote.gathered.warnings.append(
                "A run has left a container half recreated. A real run ends that first."
            )
        if not survey.was_recreating or self.check_mode:
            return survey
        # A plan must not take a container that a killed run left half made for the owner's.
        recovered = self._remote.module("_containers", {"job": "recover"})
        fault = recovered["msg"] if recovered.get("failed") else " ".join(recovered["faults"].values())
        warnings = [*recovered.get("warnings", []), *([fault] if fault else [])]
        self._remote.gathered.take({"changed": not fault, "warnings": warnings})
        survey = decode(Survey, self._job("_survey", job, arguments))
        # An engine that does not run must not hold up the undo that lets it start.
        plans = survey.plans
        held = [name for name in plans if recovered.get("faults") and SWITCHES[name].recreates]
        return survey.refusing({name: fault for name in held if not (plans[name].idle and plans[name].undoes)})

    @recorded
    def guard_containers(self, purpose: str, containers: Mapping[str, Any]) -> dict[str, Any]:
        return self._job("_containers", purpose, containers)

    @recorded
    def journalled(self, switches: Sequence[str]) -> dict[str, Result]:
        """Of those that have a journal, what they would return for the request in it."""
        returned = self._job("_survey", "journalled", {"switches": list(switches)})["returned"]
        return {name: decode(Result, one) for name, one in returned.items()}

    @recorded
    def switch(self, name: str, parameters: Parameters) -> dict[str, Any]:
        return self._remote.require(call_switch(self._remote, name, parameters))

    @recorded
    def show(self, result: Mapping[str, Any]) -> None:
        """Gives Ansible a result's warnings, diff and facts, in place of a call."""
        self._remote.gathered.take(result)

    @recorded
    def gather_facts(self, arguments: Parameters) -> None:
        self._remote.require(self._remote.module("overhead_facts", arguments))

    @recorded
    def reboot(self, seconds: int) -> None:
        self._remote.require(self._remote.action("reboot", {"reboot_timeout": seconds, "test_command": _HAS_BOOTED}))

    @recorded
    def objections_to(self, services: Sequence[str], accept: Sequence[str]) -> dict[str, str]:
        """By each of these whose restart would do harm that is not accepted, the reason."""
        return dict(self._job("_survey", "restart", {"services": list(services), "accept": list(accept)})["refusals"])

    @recorded
    def restart(self, services: Sequence[str]) -> None:
        self._remote.gathered.changed = True
        sockets = [f"{service.removesuffix('.service')}.socket" for service in services]
        # Without the reset, tune's restarts or a crash loop would run into the start limit of a unit or its socket.
        self._remote.shell(
            f"systemctl reset-failed -- {shlex.join([*services, *sockets])} 2>/dev/null; "
            f"systemctl restart -- {shlex.join(services)}"
        )

    @recorded
    def running(self, services: Sequence[str], containers: Sequence[str]) -> dict[str, str]:
        return liveness.parse(self._remote.shell(liveness.script(services, containers)))

    @recorded
    def health_fault(self, policy: Policy, retries: int) -> str | None:
        arguments = {"url": policy.health_url, "retries": retries, "validate_certs": policy.health_validate_certs}
        fault: str | None = self._remote.require(self._remote.module("_health", arguments))["fault"]
        return fault

    @recorded
    def answering_ports(self) -> list[outside.Port]:
        return outside.answering(self._remote)

    @recorded
    def port_fault(self, before: Sequence[outside.Port], retries: int) -> str | None:
        return outside.fault(before, retries)

    @recorded
    def profile_problem(self) -> str:
        with self._remote.looking_only():
            return str(self._remote.module("kernel_profile", {}).get("msg", ""))

    @recorded
    def boot_id(self) -> str:
        return self._remote.shell("cat /proc/sys/kernel/random/boot_id").strip()

    @recorded
    def mark_drained(self, drained: bool) -> None:
        self._remote.shell(f"rm -f {DRAINED}" + (f" && umask 077 && touch {DRAINED}" if drained else ""))

    @recorded
    def await_answer(self, seconds: int) -> None:
        try:
            self._remote.require(self._remote.action("wait_for_connection", {"timeout": seconds}))
        except HotpathError as error:
            raise Unreachable("The host does not answer.") from error

    @recorded
    def now(self) -> float:
        return time.monotonic()

    @recorded
    def sleep_until(self, moment: float) -> None:
        time.sleep(max(moment - time.monotonic(), 0))
