"""Runs on a lab host: kills a module before each of its writes and commands in turn, and checks what is left.

The module is the real one, in a forked process. An audit hook of Python's counts its steps and sends SIGKILL.
"""

import contextlib
import importlib
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time

JOB = json.loads(sys.argv[1])
MODULE = importlib.import_module(f"ansible_collections.hotpath.linux.plugins.modules.{JOB['module']}")
ORIGINAL = {"state": "original"}
# To die after one of these leaves the same host as to die before it.
ONLY_READS = re.compile(
    r"^unshare |systemctl (show|is-|list-)|tables\S*-save|nft .*\blist\b|auditctl -[slv]$|--version"
    r"|docker .*(info|inspect|ps)|/sh$|address show"
)
OPENS_A_DRAFT = re.compile(r"open .*\.hotpath-draft$")


def step_of(event, arguments):
    if event == "subprocess.Popen":
        return " ".join(map(os.fsdecode, arguments[1]))
    if event == "open":
        path, dummy, flags = arguments
        writes = flags & (os.O_WRONLY | os.O_RDWR) and not isinstance(path, int) and path != os.devnull
        return f"open {path}" if writes else None
    return f"{event} {arguments[0]}" if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") else None


def run_module(options, steps, kill_at):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", buffering=1) as log:
        if os.fork() == 0:

            def hook(event, arguments):
                if step := step_of(event, arguments):
                    if len(steps) == kill_at:
                        os.kill(os.getpid(), signal.SIGKILL)
                    steps.append(step)
                    log.write(json.dumps(step) + "\n")

            os.dup2(output.fileno(), 1)
            sys.argv = ["module", json.dumps({"ANSIBLE_MODULE_ARGS": options})]
            sys.addaudithook(hook)
            try:
                MODULE.main()
            except SystemExit:
                pass
            except BaseException as error:
                print(json.dumps({"failed": True, "msg": f"crashed: {error!r}"}))
            sys.stdout.flush()
            os._exit(0)
        killed = os.WIFSIGNALED(os.wait()[1])
        output.seek(0)
        log.seek(0)
        steps += map(json.loads, log)
        return None if killed else json.load(output)


def call(options, kill_at=None, steps=None):
    """The result, or None if it was killed. A change on trial is confirmed, as the action plugin would."""
    steps = [] if steps is None else steps
    result = run_module(options, steps, kill_at)
    while trial := (result or {}).get("trial"):
        busy = ("armed", "changing", "reverting", *(["changed"] if trial["awaits_revert"] else []))
        while re.search(f'"phase": "({"|".join(busy)})"', shell(f"{trial['command']} || true")):
            time.sleep(0.02)
        confirmation = {**trial["confirmation"], "connection": "new", "external_fault": None}
        result = run_module({**options, "confirmation": confirmation}, steps, kill_at)
    assert not (result or {}).get("failed"), result["msg"]
    return result


def shell(script):
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{script}: {done.stdout}{done.stderr}"
    return done.stdout


def finish(options, steps=None):
    for service in call(options, steps=steps)["pending"]["restart"]:
        shell(f"systemctl reset-failed; systemctl restart {service}")
        if JOB["ends_after_restart"] and options == ORIGINAL:
            call(options)
        assert not call(options)["changed"]


def kill(options, at):
    assert call(options, kill_at=at) is None, "it ended before that step"
    shell(JOB["always"])


def finished_by_a_second_run(at):
    kill(JOB["options"], at)
    finish(JOB["options"])
    shell(JOB["switched"])


def points(steps):
    """One for each host that a kill can leave. That with a draft on disk stands for the same one without it too."""
    changes = [at for at, step in enumerate(steps) if not ONLY_READS.search(step)]
    starts = [0, *(at + 1 for at in changes)]
    drafting = {starts[number] for number, at in enumerate(changes) if OPENS_A_DRAFT.match(steps[at])}
    return [at for at in starts if at < len(steps) and at not in drafting]


def main():
    as_found, forward, back, kills = shell(JOB["snapshot"]), [], [], []
    finish(JOB["options"], forward)
    finish(ORIGINAL, back)

    @contextlib.contextmanager
    def round_trip():
        first = len(kills)
        try:
            yield
            finish(ORIGINAL)
            now = shell(JOB["snapshot"])
            assert now == as_found, f"not as found: {set(now.splitlines()) ^ set(as_found.splitlines())}"
        except AssertionError as error:
            sys.exit(f"{kills[first:]}: {error}")

    for at in points(forward):
        with round_trip():
            kills.append(f"not finished, before step {at}: {forward[at]}")
            kill(JOB["options"], at)
    # The host that a second run has finished serves for a kill on the way back.
    for there, home in itertools.zip_longest(points(forward), points(back)):
        with round_trip():
            if there is None:
                finish(JOB["options"])
            else:
                kills.append(f"finished by a second run, before step {there}: {forward[there]}")
                finished_by_a_second_run(there)
            if home is not None:
                kills.append(f"on the way back, before step {home}: {back[home]}")
                kill(ORIGINAL, home)
    print(json.dumps(kills))


main()
