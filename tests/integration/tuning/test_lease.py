"""A canary belongs to its tuning, and looks after itself when that is gone."""

import json
import os
import re
import signal
import time

from tests.support.real_host import close_connections, fails, play, succeeds
from tests.support.real_tuning import TUNING, stored, tuning_in_background, until_sampled_with

OPEN = {"netfilter_state": "disabled", "hotpath_accept": "open_firewall"}
NO_FIREWALL = {**TUNING, **OPEN, "hotpath_steps": "netfilter", "hotpath_keep": "none"}
REMAINS = "find /var/lib /etc/systemd/system -maxdepth 2 -name 'hotpath?lease*'; "
REMAINS += "systemctl list-units --all --plain --no-legend 'hotpath-*'"


def follow_the_advice(host, printed):
    host.sh(re.search(r"now, run '([^']+)'", printed)[1])


def test_others_are_refused_and_their_advice_stops_the_tuning(api, api_firewall, as_found, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_sampled_with(run)
        # As a controller that is only slow.
        os.kill(run.pid, signal.SIGSTOP)
        results = (tmp_path / "hotpath-results/results.json").read_text()
        refused = [
            fails(api.play("apply", **OPEN)),
            fails(api.play("restore")),
            fails(api.play("tune", cwd=tmp_path, **NO_FIREWALL)),
            fails(api.play("tune", cwd=tmp_path / "elsewhere", **NO_FIREWALL | {"hotpath_steps": "seccomp"})),
            api.refusal("seccomp", state="disabled", services=["api"]),
            api.refusal("netfilter", state="original"),
        ]
        shown = [succeeds(api.play("inspect")), succeeds(api.play("restore", "--check"))]
        assert [f"process {run.pid}" in re.sub(r'[\s",]+', " ", text) for text in (*refused, *shown)] == [True] * 8
        assert (api_firewall(), (tmp_path / "hotpath-results/results.json").read_text()) == ("open", results)

        follow_the_advice(api, refused[0])
        assert (api_firewall(), api.snapshot(), api.sh(REMAINS)) == ("guarded", as_found, "")
        os.kill(run.pid, signal.SIGCONT)
        printed = run.stdout.read()
        assert (run.wait() != 0, "ended" in printed) == (True, True), printed
    assert (api.snapshot(), len(stored(tmp_path)[0]["api"]["steps"][0]["samples"])) == (
        as_found,
        results.count('"sampled"'),
    )


def test_within_five_minutes_and_across_a_reboot_the_host_protects_itself(api, api_firewall, as_found, tmp_path):
    succeeds(api.play("apply", seccomp_state="disabled", hotpath_services="api", hotpath_allow_restart=True))
    applied = api.snapshot()
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_sampled_with(run)
    killed = time.monotonic()
    api.reboot()
    assert api_firewall() == "open"
    while api_firewall() != "guarded":
        assert time.monotonic() - killed < 300
        time.sleep(3)
    assert time.monotonic() - killed > 200, "a tuning that has rebooted its canary needs the time"
    close_connections()
    api.sh("timeout 60 sh -c 'while systemctl list-units --no-legend \"hotpath-*\" | grep -q .; do sleep 1; done'")
    assert (api.snapshot(), api.seccomp_modes(), api.sh(REMAINS)) == (applied, {"0"}, "")


def test_what_needs_a_restart_shows_as_drift_and_the_tuning_still_resumes(api, api_firewall, as_found, tmp_path):
    variables = {**TUNING, **OPEN, "hotpath_keep": "all"}
    with tuning_in_background(tmp_path, variables) as run:
        until_sampled_with(run, "netfilter")
    api.sh("systemctl start hotpath-lease-end")
    assert (api_firewall(), api.seccomp_modes(), api.fact("seccomp")["drifted"]) == ("guarded", {"0"}, True)
    assert api.play("restore").returncode != 0
    assert "Its seccomp has drifted" in fails(api.play("inspect", hotpath_fail_on_drift=True))
    api.sh("systemctl restart api")
    assert (api.seccomp_modes(), api.fact("seccomp")["drifted"]) == ({"2"}, False)

    assert "Resuming" in succeeds(api.play("tune", cwd=tmp_path, **variables))
    assert (api_firewall(), api.seccomp_modes(), api.sh(REMAINS)) == ("open", {"0"}, "")


def test_a_switch_that_cannot_be_put_back_shows_as_drift_and_is_left_to_restore(api, api_firewall, as_found, tmp_path):
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_sampled_with(run)
    api.sh("iptables-save > /etc/iptables/rules.v4; ! systemctl start hotpath-lease-end")
    fact = api.fact("netfilter")
    assert (fact["drifted"], "lapsed" in " ".join(fact["problems"])) == (True, True)
    succeeds(api.play("restore", hotpath_accept="lost_saved_edits"))
    assert (api_firewall(), api.snapshot(), api.sh(REMAINS)) == ("guarded", as_found, "")


def test_rules_that_came_meanwhile_neither_keep_the_firewall_away_nor_are_lost(api, api_firewall, as_found, tmp_path):
    earlier, ban = api.iptables_rules(), "-A INPUT -s 203.0.113.9/32 -j DROP"
    other = "-A INPUT -p tcp -m tcp --dport 7 -j DROP"
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_sampled_with(run)
    api.sh(f"iptables {ban}; iptables {other}; systemctl start hotpath-lease-end")
    assert (api_firewall(), api.sh(REMAINS)) == ("guarded", "")
    rules = api.iptables_rules()
    rules.remove(other)
    assert rules == [ban, *earlier]


def test_canaries_are_drained_throughout_and_one_that_waits_keeps_its_lease(api, client, undo, tmp_path):
    def tasks(name, command):
        (tmp_path / name).write_text(json.dumps([{"ansible.builtin.shell": command}]))
        return str(tmp_path / name)

    note = "echo {} $(cut -d' ' -f4 /var/lib/hotpath.lease/term) >>/root/story"
    undo.append("rm /root/story")
    # A step of one's own may use the collection, though others are refused.
    step = {"name": "mine", "apply": str(tmp_path / "on.yml"), "undo": tasks("off.yml", note.format("off"))}
    ours = {"hotpath.linux.seccomp": {"state": "original"}}
    waiting = {"ansible.builtin.shell": note.format("waits"), "delegate_to": "client"}
    (tmp_path / "on.yml").write_text(json.dumps([ours, waiting | {"when": "inventory_hostname == 'api'"}]))
    variables = {
        **TUNING,
        "hotpath_services": [],
        "hotpath_steps": [step],
        "hotpath_keep": "none",
        "hotpath_tasks_seconds": 1000,
        "hotpath_drain_tasks": tasks("drain.yml", "echo drained >>/root/story"),
        "hotpath_undrain_tasks": tasks("undrain.yml", "echo undrained >>/root/story"),
    }
    succeeds(play([api, client], "tune", cwd=tmp_path, **variables))
    stories = [api.sh("cat /root/story").splitlines(), client.sh("cat /root/story; rm /root/story").splitlines()]
    assert [(story[0], story[-1], story.count("drained")) for story in stories] == [("drained", "undrained", 1)] * 2
    assert {line for line in stories[1] if line.startswith("waits")} == {"waits 1270"}
    assert (api.sh(REMAINS), client.sh(REMAINS)) == ("", "")
