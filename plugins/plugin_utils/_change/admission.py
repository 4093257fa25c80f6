"""What a roll-out asks of one host, and how the host's row in the summary comes about."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...module_utils._core.errors import HotpathError
from ...module_utils._switches.register import SWITCHES
from .._codec import decode
from .._input import requests
from .._input.requests import Parameters, Wanted
from .._input.variables import Variables, names_of
from . import hardware
from .model import Drift, Outcome, Result, Survey
from .policy import Interruptions, Policy
from .target import Target

# The outcomes of a host that lacks what apply was asked for, though nothing has failed.
_SHORT_OF_IT = ("pending", "skipped", "would change")


@dataclass(frozen=True)
class Switched:
    name: str
    request: Parameters
    # On what it has changed and given up.
    sentences: list[str]


@dataclass(frozen=True)
class Report:
    """A host's row in the summary."""

    outcome: Outcome
    # Whether it counts towards stopping the run.
    stops: bool = False
    # Whether it ends with an error.
    fails: bool = False
    drained: bool = False
    exceptions: tuple[str, ...] = ()
    # Whether something went wrong in this run. Drift alone is no failure.
    failed: bool = False
    # What this run has changed, on a host that ended well. None on any other.
    switched: list[Switched] | None = None


@dataclass(frozen=True)
class Order:
    """What the variables ask of one host."""

    requests: dict[str, Parameters]
    policy: Policy
    drain_tasks: str = ""
    undrain_tasks: str = ""
    wanted: Wanted = field(default_factory=Wanted)
    accepts_other_hardware: bool = False
    fails_on_drift: bool = False
    # Then a switch or host that cannot be undone holds up no other.
    restores: bool = False
    # For a restore that has left too many hosts out of service.
    is_wary: bool = False

    @classmethod
    def read(cls, playbook: str, variables: Variables) -> Order:
        applies = playbook == "apply"
        wanted = requests.to_apply(variables) if applies else Wanted(dict.fromkeys(reversed(SWITCHES), "original"))
        policy = Policy.read(variables)
        return cls(
            wanted.requests(variables),
            policy,
            variables.tasks_file("hotpath_drain_tasks"),
            variables.tasks_file("hotpath_undrain_tasks"),
            wanted,
            hardware.OTHER_HARDWARE in names_of(variables.value("hotpath_accept")),
            variables["hotpath_fail_on_drift"],
            restores=not applies,
        )

    @property
    def exceptions(self) -> tuple[str, ...]:
        return tuple(self.wanted.exceptions)

    def mismatch(self, survey: Survey) -> str:
        decision = self.wanted.decision if self.requests and not self.accepts_other_hardware else None
        return hardware.mismatch(survey.machine, survey.devices, decision) if decision else ""


@dataclass
class Admission:
    order: Order
    survey: Survey
    # By switch whose lost protection was restored, the drift that is left.
    mended: dict[str, list[str]] = field(default_factory=dict)
    mending_failure: str = ""
    # What this run has restarted, rebooted or recreated.
    interrupted: Interruptions = field(default_factory=Interruptions)

    def mend(self, target: Target, variables: Variables, asked: dict[str, Parameters]) -> None:
        """No drain and no way back: the host gets only the protection that its journal says it has."""
        for name, drift in self.survey.drift.items():
            # Where the run asks for that same state, the failure of another switch must not come in between.
            agrees = name not in asked or (name in self.survey.plans and asked[name]["state"] == drift.request["state"])
            if not (drift.lost and agrees):
                continue
            try:
                own = requests.parameters(name, "original", variables)
                returned = target.switch(name, requests.going_back(own, drift.request))
            except HotpathError as error:
                self.mending_failure = str(error)
                return
            self.mended[name] = decode(Result, returned).departures

    def report(self, outcome: Outcome, drained: bool, departures: dict[str, list[str]] | None = None) -> Report:
        order, waiting = self.order, self._waiting()
        switched = order.wanted.still_switched({name: other.state for name, other in self.survey.others.items()})
        shown = self._with_drift(outcome, departures or {}, [*waiting, *switched])
        if waiting and order.fails_on_drift and shown.status == "done":
            shown = replace(shown, status="pending")
        failed = outcome.failed or bool(self.mending_failure)
        departs = shown.status == "drifted" or bool(waiting) or (shown.status in _SHORT_OF_IT and not order.restores)
        # Whatever the playbook, the next hosts must not leave service the same way.
        stops = failed and (not order.restores or (drained and not self.survey.drained))
        return Report(shown, stops, failed or (departs and order.fails_on_drift), drained, order.exceptions, failed)

    def _waiting(self) -> list[str]:
        return [
            f"Its {name}, which is not in this run, still needs {needs.as_needs(with_variables=False)}."
            for name, other in self.survey.others.items()
            if (needs := Interruptions.of(other.pending).without(self.interrupted))
        ]

    def _with_drift(self, outcome: Outcome, departures: dict[str, list[str]], remarks: list[str]) -> Outcome:
        """It shows whatever else happens. `departures` has each switch that this run has brought into its state."""
        survey, settled = self.survey, {**self.mended, **departures}
        drift = [_drifted(name, one, outcome.reason) for name, one in survey.drift.items() if name not in settled]
        drift += [
            f"A change of its {name} is not confirmed. Its timer reverts it; without a timer, the next run for {name} "
            "or a reboot does."
            for name in survey.unconfirmed
            if name not in settled
        ]
        notes = [f"Its {name} had lost its rules, and they were restored." for name in self.mended]
        for name, lines in settled.items():
            # Once it is restored, a host has no journal to drift from.
            (notes if name in departures and survey.plans[name].undoes else drift).extend(lines)
        if self.mending_failure:
            drift.append(f"Repairing that failed: {self.mending_failure}")
        keeps_status = not drift or outcome.status in ("undone", "failed", "lost")
        reason = " ".join(filter(None, [*drift, outcome.reason, *notes, *remarks]))
        return replace(outcome, status=outcome.status if keeps_status else "drifted", reason=reason)


def _drifted(name: str, drift: Drift, told: str) -> str:
    loss = " Its rules are not all in force." if drift.lost else ""
    problems = "".join(f" {problem}" for problem in drift.problems if problem not in told)
    left = f"Its {name} has drifted from the state in its undo journal ({drift.request['state']})"
    return f"{left}, and shows '{drift.summary}'.{loss}{problems}"
