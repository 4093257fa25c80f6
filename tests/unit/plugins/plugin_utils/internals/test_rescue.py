"""What is said of a user's failed task, under the real ansible-playbook."""

import json
import os
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from plugins.plugin_utils._ansible.action import caught

ACTION = """
from ansible.plugins.action import ActionBase
from ansible_collections.hotpath.linux.plugins.plugin_utils._ansible.action import caught

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        return {"cause": caught(task_vars)}
"""
FAILS = {"name": "Log in", "fail": {"msg": "{{ token }}"}}
HIDDEN = "Your task 'Log in' failed. It has no_log, so its output is hidden."
CASES = [
    (FAILS | {"no_log": True}, HIDDEN),
    (FAILS | {"no_log": "{{ 1 == 1 }}"}, HIDDEN),
    (FAILS | {"no_log": True, "loop": ["{{ token }}"]}, HIDDEN),
    ({"block": [FAILS], "no_log": True}, HIDDEN),
    ({"name": "Log in", "debug": {"msg": "{{ {}[token] }}"}, "no_log": True}, HIDDEN),
    ({"fail": {"msg": "The balancer says no"}}, "The balancer says no."),
]


def test_no_log_hides_the_output_however_it_is_set(tmp_path):
    (tmp_path / "action_plugins").mkdir()
    (tmp_path / "action_plugins/made_up.py").write_text(ACTION)
    rescue = [{"made_up": {}, "register": "said"}, {"debug": {"msg": "Cause: {{ said.cause }}"}}]
    tasks = [{"block": [task], "rescue": rescue} for task, dummy in CASES]
    play = {"hosts": "localhost", "gather_facts": False, "vars": {"token": "{{ 'hid' ~ 'den-1' }}"}, "tasks": tasks}
    (tmp_path / "site.yml").write_text(json.dumps([play]))
    settings = os.environ | {"ANSIBLE_STDOUT_CALLBACK": "hotpath.linux.progress", "ANSIBLE_NOCOLOR": "1"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    printed = subprocess.run(
        ["ansible-playbook", "site.yml"], cwd=tmp_path, env=settings, text=True, **streams, check=False
    ).stdout
    causes = [line.removeprefix("Cause: ") for line in printed.splitlines() if line.startswith("Cause: ")]
    assert causes == [cause for dummy, cause in CASES], printed
    assert "hidden-1" not in printed


@given(st.text("ab:@%!?", min_size=1), st.text("ab=&/?@", min_size=1))
def test_a_url_loses_its_credentials_and_its_query(user, query):
    failed = {"stderr": f"curl: https://{user}@lb:8443/drain?{query} gave 500"}
    assert caught({"ansible_failed_result": failed}) == "curl: https://lb:8443/drain gave 500."
