"""The answers of all clients, and the server's counters, as one result of the role benchmark."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._core.errors import Refusal, listed
from ..module_utils._measure.load import counters
from ..module_utils._measure.load.run import PERCENTILES, InvalidRun

Answer = Mapping[str, Any]

# A client that runs alone for a while gets the whole server, which would inflate the sum.
_LEAST_OVERLAP = 0.9
_LEAST_PROFILED = 0.5
_SATURATED = 0.85
_LEAST_KERNEL_PERCENT = 5
_TIMING = "Give every host the same time, as with NTP, or raise benchmark_start_delay."
ON_THE_SERVER = (
    "The load ran on the server itself. It competed for the CPU, gained from each step too, and went over loopback, "
    "which most firewalls accept early. Set benchmark_clients."
)
LITTLE_KERNEL_TIME = (
    f"The server spent under {_LEAST_KERNEL_PERCENT}% of its busy time in the kernel, so no step is likely to pay."
)


def clients_of(typed: object, inventory: Sequence[str]) -> list[str]:
    text = ",".join(map(str, typed)) if isinstance(typed, Sequence) and not isinstance(typed, str) else str(typed or "")
    names = list(dict.fromkeys(filter(None, (name.strip(" \t[]'\"") for name in text.split(",")))))
    unknown = [name for name in names if name not in inventory and name != "localhost"]
    if unknown:
        raise Refusal(f"benchmark_clients names {listed(unknown)}, which is no host of the inventory. Add it there.")
    return names


def jobs_of(sent: Sequence[Answer], profiler: Answer, server: str) -> list[dict[str, str]]:
    """The calls that went into the background."""
    calls = [*((answer["__benchmark_sender"], answer) for answer in sent), (server, profiler)]
    return [{"host": host, "id": call["ansible_job_id"]} for host, call in calls if "ansible_job_id" in call]


def load_problem(sent: Sequence[Answer]) -> str:
    """Why a client's call failed; empty if none did."""
    failed = [answer for answer in sent if "load" not in answer]
    return " ".join(f"On {answer['__benchmark_sender']}: {_cause(answer)}" for answer in failed)


def sample(calls: Mapping[str, Any], server: str) -> dict[str, Any]:
    """The figures, or else a `problem`. `calls` holds what the role's tasks registered."""
    ended = {answer["__benchmark_job"]["id"]: answer for answer in calls["collected"].get("results", [])}
    *sent, profile = [
        {**one, **ended.get(one.get("ansible_job_id"), {})} for one in (*calls["sent"], calls["profiler"])
    ]
    try:
        readings = [
            counters.Counters(**calls[when]["counters"]) for when in ("before", "after") if "counters" in calls[when]
        ]
        if readings and counters.usage(*readings).conntrack_full:
            raise InvalidRun(counters.table_full(server))
        if problem := load_problem(sent):
            raise InvalidRun(problem)
        answers = {answer["__benchmark_sender"]: answer for answer in sent}
        if sent[0]["previewed"]:
            return {"requests_per_second": None, "latency_ms": None, "load": load_of(sent, server), "warnings": []}
        if "runs" not in sent[0]:
            raise InvalidRun("benchmark_runs must be at least 1.")
        _require_simultaneous(sent, readings)
    except InvalidRun as error:
        return {"problem": str(error)}
    usage = answers[server]["host_usage"] if server in answers else vars(counters.usage(*readings))
    cpu = _server_cpu(usage, answers, server)
    return {
        "requests_per_second": round(sum(answer["requests_per_second"] for answer in sent), 2),
        "latency_ms": {name: max(answer["latency_ms"][name] for answer in sent) for name in PERCENTILES},
        "server_cpu": cpu,
        "runs": [{"client": name, **run} for name, answer in answers.items() for run in answer["runs"]],
        "load": load_of(sent, server),
        "profile": None if profile.get("skipped") else _profile(profile, sent[0]),
        "warnings": _warnings(answers, cpu, server),
    }


def load_of(sent: Sequence[Answer], server: str) -> dict[str, Any]:
    tools = {answer["__benchmark_sender"]: answer["tool"] for answer in sent}
    return {**sent[0]["load"], "senders": tools, "on_the_server": server in tools}


def _cause(answer: Answer) -> str:
    return " ".join(str(answer.get("msg") or "The call did not finish.").split())


def _overlap(calls: Sequence[Answer]) -> float:
    """The share of the longest call during which all ran."""
    together = min(one["started_at"] + one["seconds"] for one in calls) - max(one["started_at"] for one in calls)
    return max(float(together / max(one["seconds"] for one in calls)), 0)


def _require_simultaneous(sent: Sequence[Answer], readings: Sequence[counters.Counters]) -> None:
    if len(sent) == 1:
        return
    before, after = readings
    for answer in sent:
        if answer["started_at"] < before.clock or answer["started_at"] + answer["seconds"] > after.clock:
            raise InvalidRun(f"The clock of {answer['__benchmark_sender']} differs from the server's. {_TIMING}")
    if _overlap(sent) < _LEAST_OVERLAP:
        raise InvalidRun(f"The run is invalid: the clients ran together for only {_overlap(sent):.0%} of it. {_TIMING}")


def _server_cpu(usage: Mapping[str, float], answers: Mapping[str, Answer], server: str) -> dict[str, float]:
    own = answers[server]["tool_usage"] if server in answers else {}
    user, kernel = (max(usage[kind] - own.get(kind, 0), 0) for kind in ("user_seconds", "kernel_seconds"))
    requests = sum(run["requests"] for answer in answers.values() for run in answer["runs"])
    return {
        "microseconds_per_request": round(1e6 * (user + kernel) / requests, 2),
        "kernel_percent": round(100 * kernel / (user + kernel), 1) if kernel else 0.0,
    }


def _profile(answer: Answer, load: Answer) -> dict[str, Any]:
    if "stacks" not in answer:
        return {"problem": _cause(answer)}
    if _overlap([answer, load]) < _LEAST_PROFILED:
        apart = abs(answer["started_at"] - load["started_at"])
        return {"problem": f"perf and the load did not run at the same time: they began {apart:.0f} s apart. {_TIMING}"}
    return {key: answer[key] for key in ("samples", "shares_percent", "stacks", "blind_spots")}


def _warnings(answers: Mapping[str, Answer], cpu: Mapping[str, float], server: str) -> list[str]:
    """They hold no figure, so that tune can tell when one repeats."""
    return [
        *([ON_THE_SERVER] if server in answers else []),
        *(
            f"The load tool on {name} was short of CPU, so the figures may be its limit and not the server's. "
            "Raise benchmark_threads, or add to benchmark_clients."
            for name, answer in answers.items()
            if _saturated(answer, shared=name == server)
        ),
        *([LITTLE_KERNEL_TIME] if cpu["kernel_percent"] < _LEAST_KERNEL_PERCENT else []),
    ]


def _saturated(answer: Answer, shared: bool) -> bool:
    tool, host = answer["tool_usage"], answer["host_usage"]
    if tool["user_seconds"] + tool["kernel_seconds"] >= _SATURATED * tool["threads"] * answer["seconds"]:
        return True
    busy = host["user_seconds"] + host["kernel_seconds"]
    return not shared and bool(busy > _SATURATED * (busy + host["idle_seconds"]))
