"""The controller's side of a change under the revert timer, on a clock of the test's own."""

import json
import subprocess
import time
from types import SimpleNamespace

import pytest

from plugins.module_utils._core.errors import Unreachable
from plugins.plugin_utils._ansible.limits import NoAnswer
from plugins.plugin_utils._ansible.remote import Gathered
from plugins.plugin_utils._change import confirmation, timer_watch

TRIAL = {
    **{"command": "look", "patience": 15, "if_lost": "It then has 7 rules."},
    **{"protects": False, "forwarded_ports": []},
    **{"awaits_revert": False, "checks_outside": False},
    "confirmation": {"token": "one", "takes_over": False, "failure": "", "connection": "unproven"},
}


class TimedHost:
    """Its change is complete after two seconds, and reverted after fifteen unless that is confirmed."""

    def __init__(self, is_ssh=True, closes=True, cut=(0, 0), error=Unreachable, lost_confirmations=0):
        self.is_ssh, self.closes, self.cut, self.error, self.lost = is_ssh, closes, cut, error, lost_confirmations
        self.clock, self.opened_at, self.gathered = 0.0, 0.0, Gathered()

    def monotonic(self):
        return self.clock

    def sleep(self, seconds):
        self.clock += seconds

    def reconnect(self):
        self.opened_at = None if self.closes else self.opened_at

    def shell(self, script, as_root=True):
        self.opened_at = self.clock if self.opened_at is None else self.opened_at
        self.sleep(0.25)
        if self.cut[0] <= self.clock < self.cut[1]:
            raise self.error("No route.")
        phase = "changing" if self.clock < 2 else "changed" if self.clock < 15 else "ended"
        progress = json.dumps({"token": "one", "phase": phase, "changed_at": None if phase == "changing" else 2})
        return f"{self.opened_at if self.is_ssh else ''}|{self.clock} {progress}"

    def module(self, name, arguments):
        if "confirmation" not in arguments:
            return {"trial": TRIAL}
        self.lost -= 1
        if self.lost >= 0:
            raise self.error("No route.")
        return arguments["confirmation"]


@pytest.fixture
def proof(monkeypatch):
    def follow(host):
        for module in (confirmation, timer_watch):
            monkeypatch.setattr(module, "time", host)
        return confirmation.call_switch(host, "netfilter", {})["connection"]

    return follow


@pytest.mark.parametrize("error", [Unreachable, NoAnswer])
@pytest.mark.parametrize("trouble", [{}, {"cut": (1, 5)}, {"lost_confirmations": 1}])
def test_the_proof_is_a_connection_that_opened_after_the_change_was_complete(proof, trouble, error):
    host = TimedHost(error=error, **trouble)
    assert (proof(host), host.opened_at >= 2, host.clock < 15) == ("new", True, True)


@pytest.mark.parametrize(
    ("traits", "word"),
    [({"closes": False}, "unproven"), ({"cut": (2, 15)}, "unproven"), ({"is_ssh": False}, "not_ssh")],
)
def test_nothing_else_is_called_a_new_connection(proof, traits, word):
    assert proof(TimedHost(**traits)) == word


@pytest.mark.parametrize("error", [Unreachable, NoAnswer])
def test_a_host_that_stays_away_is_given_up_with_what_its_timer_does(proof, error):
    host = TimedHost(cut=(2, 9999), error=error)
    with pytest.raises(Unreachable, match="7 rules"):
        proof(host)
    assert host.clock == pytest.approx(15 + confirmation.MARGIN_SECONDS, abs=1)


@pytest.mark.parametrize("cause", ["nft failed:\nline 2\n\t^^^", 'a "quote", a \\c and 100%s'])
def test_any_text_in_the_timers_progress_gets_through_a_real_shell(tmp_path, cause):
    (tmp_path / "progress").write_text(json.dumps({"token": "one", "cause": cause, "phase": "stuck", "changed_at": 2}))
    remote = SimpleNamespace(
        is_ssh=False, shell=lambda script: subprocess.check_output(["sh", "-c", script], text=True)
    )
    sighting = next(timer_watch.watch(remote, f"echo 500; cat {tmp_path}/progress", None, time.monotonic() + 60, ""))
    assert (sighting.progress.phase, sighting.progress.cause, sighting.follows_the_change) == ("stuck", cause, True)
