"""One of Ansible's own actions, against a host that goes silent without closing the connection."""

import time
from types import SimpleNamespace

from ansible.playbook.task import Task
from ansible.plugins.action import reboot

from plugins.plugin_utils._ansible import remote


class Connection:
    """Its first command gets no answer, and no later one would until it is made anew."""

    transport = "ssh"
    become = None
    allow_executable = False

    def __init__(self):
        self._shell = SimpleNamespace(tmpdir=None, append_command=lambda command, _: command)
        self.is_dead = True

    def exec_command(self, *_, **__):
        if self.is_dead:
            time.sleep(30)
        return 0, b"", b""

    def reset(self):
        self.is_dead = False


class AfterTheBoot(reboot.ActionModule):
    def run(self, task_vars):
        self.do_until_success_or_timeout(self.run_test_command, 20, "test", {"name": "", "version": "", "family": ""})
        return {"rebooted": True}


def test_a_reboot_goes_on_over_a_new_connection_where_the_old_one_is_silent(monkeypatch):
    monkeypatch.setattr(remote, "_COMMAND_SECONDS", 0.05)
    monkeypatch.setattr(reboot, "time", SimpleNamespace(sleep=lambda _: time.sleep(0.05)))
    loaders = SimpleNamespace(action_loader=SimpleNamespace(get=lambda _, **parts: AfterTheBoot(**parts)))
    connection = Connection()
    ours = SimpleNamespace(
        _task=Task(),
        _connection=connection,
        _play_context=SimpleNamespace(executable=None, remote_user="root"),
        _loader=None,
        _templar=None,
        _shared_loader_obj=loaders,
        cleanup=lambda: None,
    )
    assert remote.Remote(ours, {}).action("reboot", {}) == {"rebooted": True}
    assert not connection.is_dead
