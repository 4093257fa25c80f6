"""hotpath.linux.progress under the real ansible-playbook, in a pipe and on a terminal."""

import contextlib
import json
import os
import pty
import subprocess

import pytest

from plugins.plugin_utils._report.terminal.announcements import Progress

# It stands in for tune's action, and returns its arguments.
ACTION = """
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        return dict(self._task.args)
"""
SAMPLES = [Progress(1, 4, 180, "sample 1", ["The client is slow."]), Progress(2, 4, 120, "sample 2" + "." * 80, [])]


def sample(progress):
    answer = progress.as_answer()
    return [{"made_up_tune": answer}, {"debug": {"msg": answer["text"]}}]


TASKS = [
    {"debug": {"msg": ["The plan,", "in two lines."]}},
    {"debug": {"msg": "{{ item }}"}, "loop": ["One.", "Two."]},
    {"debug": {"msg": "Skipped."}, "when": False},
    {"fail": {"msg": "Ignored."}, "ignore_errors": True},
    {"fail": {"msg": "Ignored."}, "ignore_errors": True, "loop": [1]},
    {"made_up_tune": {"changed": True, "diff": {"before": "old\n", "after": "new\n"}}},
    *sample(SAMPLES[0]),
    {"made_up_tune": {"warnings": ["Take care."]}},
    *sample(SAMPLES[1]),
    {"debug": {"msg": "The verdict."}},
    {"block": [{"fail": {"msg": "A secret."}, "no_log": True}], "rescue": [{"debug": {"msg": "Rescued."}}]},
    {"block": [{"fail": {"msg": "It broke."}}], "rescue": [{"fail": {"msg": "localhost: It broke."}}]},
]


def play(folder, opening):
    (folder / "action_plugins").mkdir()
    (folder / "action_plugins/made_up_tune.py").write_text(ACTION)
    (folder / "site.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": TASKS}]))
    settings = {"ANSIBLE_STDOUT_CALLBACK": "hotpath.linux.progress", "ANSIBLE_NOCOLOR": "1", "COLUMNS": "61"}
    reading, writing = opening()
    command = ["ansible-playbook", "--inventory=localhost,", "--connection=local", "--diff", "site.yml"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": writing, "stderr": writing}
    printed = b""
    with subprocess.Popen(command, cwd=folder, env=os.environ | settings, **streams) as process:
        os.close(writing)
        # A terminal ends with an error.
        with contextlib.suppress(OSError):
            while part := os.read(reading, 4096):
                printed += part
    os.close(reading)
    assert process.returncode == 2, printed
    return printed.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("on_terminal", [False, True])
def test_it_shows_what_matters_and_a_bar_only_on_a_terminal(tmp_path, on_terminal):
    printed = play(tmp_path, pty.openpty if on_terminal else os.pipe)
    *lines, censored, rescued, failure = filter(None, (line.split("\r\x1b[K")[-1] for line in printed.split("\n")))
    first, second = (one.as_answer()["text"] for one in SAMPLES)
    warning = "[WARNING]: Take care."
    assert lines == [
        *("The plan,", "in two lines.", "One.", "Two."),
        *("localhost:", "--- before", "+++ after", "@@ -1 +1 @@", "-old", "+new"),
        *(["The client is slow.", warning] if on_terminal else [first, warning, second]),
        "The verdict.",
    ]
    assert ("no_log" in censored, "secret" in printed) == (True, False)
    assert (rescued, failure) == ("Rescued.", "localhost: It broke.")
    bars = [
        "[#####---------------] 1/4, up to 3 min left. sample 1",
        "[##########----------] 2/4, up to 2 min left. sample 2",
    ]
    assert [f"{one}\r" in printed for one in (bars[0], bars[1].ljust(60, "."))] == [on_terminal] * 2
    assert ("\x1b" in printed) == on_terminal
