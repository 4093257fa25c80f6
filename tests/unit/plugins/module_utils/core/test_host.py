import selectors
import time

from ansible.module_utils.basic import AnsibleModule

from plugins.module_utils._core.host import Host, Output


def test_no_output_is_lost_when_a_busy_host_wakes_us_late(monkeypatch):
    select = selectors.PollSelector.select

    def select_and_wake_late(self, timeout=None):
        events = select(self, timeout)
        time.sleep(0 if events else 0.5)
        return events

    monkeypatch.setattr(selectors.PollSelector, "select", select_and_wake_late)
    module = AnsibleModule.__new__(AnsibleModule)
    vars(module).update(_debug=False, run_command_environ_update={})
    assert Host(module).run(["sh", "-c", "sleep 1.1; echo rules"]) == "rules\n"


def test_text_passes_through_a_program_unchanged(host):
    text = "caf\u00e9 \udcff $HOME ~\r\n"
    assert host.run(["cat"], text * 100_000) == text * 100_000
    assert host.attempt(["sh", "-c", 'printf %s "$0"; echo $LC_ALL >&2; exit 3', text]) == Output(3, text, "C\n")
