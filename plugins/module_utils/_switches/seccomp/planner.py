"""Plans a seccomp request, over services, Docker's default and containers."""

from __future__ import annotations

from ..._core.errors import HostError, HotpathError, Refusal, listed
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._system.containers.docker.containers import names_in
from ..._system.containers.docker.daemon import NOT_CHECKED, UNIT, Daemon, Live, require_running
from . import container_plan, engine_plan, service_plan
from .observe import Observed


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    if request.state == "original":
        known = [name for name in names_in(request) if name in record.things("containers")]
        request = Request("original", {"containers": known})
    unknown = [name for name in request.names("engines") if name.lower() != "docker"]
    if unknown:
        raise Refusal(f"'{unknown[0]}' is not a supported engine. The only one is docker.")
    engine = bool(request.names("engines") or record.things("engines"))
    with_docker = engine or bool(names_in(request) or record.things("containers"))
    if request.state == "disabled":
        if not with_docker and not observed.services:
            raise Refusal(
                "Nothing is named. List the API's systemd services in services (hotpath_services), "
                "or its Docker containers in containers."
            )
        _require_undo_finished(observed, request, record)
    result = Plan(returns={"security_opts": {}})
    service_plan.add(result, observed, request, record)
    try:
        if with_docker:
            _add_docker(result, observed, request, record, engine)
    except HotpathError as error:
        if request.state != "original":
            raise
        # The services get their filters back all the same.
        result.unmet.append(str(error))
    return result


def _add_docker(result: Plan, observed: Observed, request: Request, record: Record, engine: bool) -> None:
    docker = _docker(observed, request, record)
    switches_default = engine and (docker.installed or request.state != "disabled")
    default_unconfined = engine_plan.add(result, docker, request, record) if switches_default else None
    if docker.live:
        container_plan.add(result, docker.live, request, record, default_unconfined)
    elif not docker.installed:
        result.warnings.append("Docker is no longer installed.")
    elif request.state == "disabled":
        result.warnings.append(NOT_CHECKED)
    elif docker.broken:
        result.pending.restart += [] if engine else [UNIT]
    elif observed.stored_containers is None:
        result.unmet.append(NOT_CHECKED)
    else:
        stopped = Live(engine_plan.profile_of(docker, docker.settings), False, observed.stored_containers)
        container_plan.add(result, stopped, request, record, default_unconfined)
        _leave_stopped(result)


def _leave_stopped(result: Plan) -> None:
    """Starting Docker would start containers that their owner has stopped, and without their filters."""
    if result.pending.recreate:
        result.unmet.append(
            f"Docker is not running, and these containers must be recreated: {listed(result.pending.recreate)}. "
            "Start it, and run this again."
        )
        result.pending.recreate = []


def _docker(observed: Observed, request: Request, record: Record) -> Daemon:
    docker = observed.docker
    if docker is None:
        raise HostError(observed.docker_problem)
    new = [name for name in names_in(request) if name not in record.things("containers")]
    if not new and (record.things("engines") or not request.names("engines")):
        return docker
    require_running(docker.installed, docker.live is not None)
    if observed.init_is_filtered and request.state == "disabled":
        raise Refusal(f"Every container {service_plan.INHERITED}")
    return docker


def _require_undo_finished(observed: Observed, request: Request, record: Record) -> None:
    """A request adds to what the journal holds, but must not weaken again what is on its way back."""
    unnamed = [service.unit.name for service in observed.services if not service.named]
    unnamed += [name for name in record.things("containers") if name not in names_in(request)]
    unnamed += [] if request.names("engines") else ["Docker's default"] * len(record.things("engines"))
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
