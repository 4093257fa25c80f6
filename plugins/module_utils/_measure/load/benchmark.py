"""One call of the module: check, probe, choose the tool, and measure."""

from __future__ import annotations

import resource
import tempfile
from dataclasses import replace
from typing import Any, Mapping

from ..._core.errors import Refusal
from ..._core.host import Host
from . import command, h2load, tools, wrk
from .probe import Probe
from .run import Load, Sender, Window
from .session import Session
from .settings import load_of, shown, windows_of


def benchmark(host: Host, options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    load = load_of(options)
    windows = windows_of(options["slices"]) if options["slices"] else []
    if not options["command"]:
        # Before the first request. What the probe learns may narrow the choice.
        tools.able(options["tool"], load)
    elif windows:
        raise Refusal("slices need wrk or h2load, which can be stopped on time. Leave out slices or command.")
    _allow_descriptors(load)
    probe = Probe(load)
    probe.await_success(options["startup_timeout"])
    if not check_mode:
        probe.sample(windows[0].begin if windows else options["start_at"])
    load = replace(load, habits=probe.habits(), address=probe.gate.address)
    tool, package = "command", None
    if not options["command"]:
        able = tools.able(options["tool"], load)
        tool, package = tools.provide(host, able, options["install"], check_mode, h2load.exposure(load))
    if tool == "wrk" and load.rate:
        # wrk paces threads, and not connections.
        load = replace(load, threads=load.connections)
    elif tool == "h2load":
        _mind_h2load(options, load, windows)
    result = {
        "changed": package is not None,
        "previewed": check_mode,
        "installed": package,
        "tool": tool,
        "boot_id": host.now().boot_id,
        "load": shown(options, load),
    }
    if not check_mode:
        with tempfile.TemporaryDirectory() as folder:
            session = Session(host, load, probe, _sender(tool, options, load, folder))
            exact = tool != "command" and bool(load.rate)
            result.update(session.slices(windows) if windows else session.runs(options, exact))
    return {**result, "answers": probe.answers()}


def _sender(tool: str, options: Mapping[str, Any], load: Load, folder: str) -> Sender:
    if tool == "command":
        return command.sender(options["command"], (options["url"] or "").strip(), load, folder)
    return wrk.sender(load, folder) if tool == "wrk" else h2load.sender(load, folder)


def _mind_h2load(options: Mapping[str, Any], load: Load, windows: list[Window]) -> None:
    if not windows and max(options["duration"], options["warmup"]) > h2load.MAX_SECONDS:
        raise Refusal(
            f"With h2load, duration and warmup may be {h2load.MAX_SECONDS} seconds at most. "
            "Shorten them, and raise runs to measure as long."
        )
    if sum(window.end - window.begin for window in windows) > h2load.MAX_SLICED_SECONDS:
        raise Refusal(f"With h2load, slices may send for {h2load.MAX_SLICED_SECONDS} seconds in all. Use fewer slices.")


def _allow_descriptors(load: Load) -> None:
    """A login session gets 1,024 unless it asks for more."""
    # At a rate, wrk has an event loop for each connection.
    needed = load.connections * (2 if load.rate else 1)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if needed + 100 > most:
        raise Refusal(
            f"This user may open {most} files, too few for {load.connections} connections. Raise its nofile limit."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, needed + 4096), most))
