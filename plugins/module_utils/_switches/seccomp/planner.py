"""Plans a seccomp request, over services, an engine's default and containers."""

from __future__ import annotations

from ..._core.errors import HostError, HotpathError, Refusal, listed
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._system.containers.model import State, names_in
from . import container_plan, engine_plan, service_plan
from .observe import Observed


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    if request.state == "original":
        known = [name for name in names_in(request) if name in record.things("containers")]
        request = Request("original", {"containers": known})
    with_default = bool(request.names("engines") or record.things("engines"))
    with_engine = with_default or bool(names_in(request) or record.things("containers"))
    if request.state == "disabled":
        if not with_engine and not observed.services:
            raise Refusal(
                "Nothing is named. List the API's systemd services in services (hotpath_services), "
                "or its containers in containers."
            )
        _require_undo_finished(observed, request, record)
    result = Plan(returns={"security_opts": {}})
    service_plan.add(result, observed, request, record)
    try:
        if with_engine:
            _add_engine(result, observed, request, record, with_default)
    except HotpathError as error:
        if request.state != "original":
            raise
        # The services get their filters back all the same.
        result.unmet.append(str(error))
    return result


def _add_engine(result: Plan, observed: Observed, request: Request, record: Record, with_default: bool) -> None:
    engine, default, is_bare = observed.engine, observed.default, None
    if engine is None or default is None:
        raise HostError(" ".join(observed.problems.values()))
    _require_usable(observed, engine, request, record)
    if with_default and (engine.installed or request.state != "disabled"):
        is_bare = engine_plan.add(result, engine, default, request, record)
    if engine.live:
        container_plan.add(result, engine, engine.live, request, record, is_bare)
    elif not engine.installed:
        result.warnings.append(f"{engine.title} is no longer installed.")
    elif request.state == "disabled":
        result.warnings.append(engine.not_checked)
    elif engine.broken:
        result.pending.restart += [] if with_default else [engine.service]
    elif observed.stored is None:
        result.unmet.append(engine.not_checked)
    else:
        container_plan.add(result, engine, observed.stored, request, record, is_bare)
        # Starting it would start containers that their owner has stopped, and without their filters.
        if outdated := result.pending.recreate:
            result.pending.recreate = []
            result.unmet.append(
                f"{engine.title} is not running, and these containers must be recreated: {listed(outdated)}. "
                "Start it, and run this again."
            )


def _require_usable(observed: Observed, engine: State, request: Request, record: Record) -> None:
    if unknown := [name for name in request.names("engines") if name.lower() != engine.name]:
        raise Refusal(f"'{unknown[0]}' is not a supported engine here. The only one is {engine.name}.")
    new = [name for name in names_in(request) if name not in record.things("containers")]
    if new or (request.names("engines") and not record.things("engines")):
        engine.require_running(engine.live is not None)
        if observed.init_is_filtered and request.state == "disabled":
            raise Refusal(f"Every container {service_plan.INHERITED}")


def _require_undo_finished(observed: Observed, request: Request, record: Record) -> None:
    """A request adds to what the journal holds, but must not weaken again what is on its way back."""
    unnamed = [service.unit.name for service in observed.services if not service.named]
    unnamed += [name for name in record.things("containers") if name not in names_in(request)]
    unnamed += (
        [] if request.names("engines") else [f"{name.capitalize()}'s default" for name in record.things("engines")]
    )
    if record.state == "enabled" and unnamed:
        raise Refusal(
            f"{', '.join(unnamed)} was set to enabled, and one state applies to everything that this switch has "
            "changed. Run state=original first. Naming these as well would take their filters away."
        )
    if record.state == "original" and unnamed:
        raise Refusal(
            f"The restore of {', '.join(unnamed)} is unfinished. First finish what state=original reports as pending. "
            "Naming these as well would take their filters away again."
        )
