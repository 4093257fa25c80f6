import shutil
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from plugins.plugin_utils._change import liveness

STATES = {
    "ActiveState=active": "start",
    "ActiveState=reloading": "start",
    "ActiveState=running": "start",
    "ActiveState=activating\nResult=exit-code\nTriggeredBy=": None,
    "ActiveState=inactive\nResult=success\nTriggeredBy=": None,
    "ActiveState=inactive\nResult=success\nTriggeredBy=api.socket": liveness.ON_DEMAND,
    "ActiveState=failed\nResult=signal\nTriggeredBy=api.socket": None,
    "ActiveState=restarting": None,
    "ActiveState=exited": None,
}


@given(st.dictionaries(st.text("ab@.-=", min_size=1), st.sampled_from(list(STATES))), st.sampled_from(["", "/"]))
def test_only_what_runs_or_waits_for_its_trigger_counts(things, slash):
    printed = "\n".join(f"Id={slash}{name}\n{state}\nInvocationID=start\n" for name, state in things.items())
    assert liveness.parse(printed) == {name: STATES[state] for name, state in things.items() if STATES[state]}


@given(st.text())
def test_other_text_shows_nothing_running(text):
    assert liveness.parse(text.replace("=", "")) == {}


def test_the_script_keeps_odd_names_and_both_tools_apart_and_outlasts_their_failure(tmp_path):
    def running(services, containers):
        script = liveness.script(services, containers)
        return liveness.parse(
            subprocess.check_output(["/bin/sh", "-c", script], env={"PATH": str(tmp_path)}, text=True)
        )

    assert running(["api"], ["web"]) == running([], []) == {}
    (tmp_path / "timeout").symlink_to(shutil.which("timeout"))
    for tool in ("systemctl", "docker"):
        (tmp_path / tool).write_text(
            f"#!/bin/sh\ncase $1 in is-active) test ! -e {tmp_path}/down; exit;; esac\nfor last; do :; done\n"
            f"printf 'Id=%s\\nActiveState=active\\nInvocationID={tool}\\n' \"$last\"; exit 1"
        )
        (tmp_path / tool).chmod(0o755)
    assert running([r"a\x2d $b"], ["it's"]) == {r"a\x2d $b": "systemctl", "it's": "docker"}
    (tmp_path / "down").touch()
    assert running(["api"], ["web"]) == {"api": "systemctl"}
