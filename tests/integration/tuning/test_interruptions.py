"""Whatever ends a tuning, the canary is put back or named, and the same command resumes."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.real_host import close_connections, fails, succeeds
from tests.support.real_tuning import (
    TUNING,
    stored,
    tuning_in_background,
    until_loaded_with_the_step,
    until_sampled_with,
)

FIREWALL = {**TUNING, "hotpath_steps": "netfilter", "hotpath_keep": "none"}
NO_FIREWALL = {**FIREWALL, "netfilter_state": "disabled", "hotpath_accept": "open_firewall"}
OURS = "/etc/systemd/system/api.service.d/zz-hotpath-seccomp.conf"


def until(api, condition):
    api.sh(f"timeout 120 sh -c 'until {condition}; do sleep 0.02; done'")


def descendants(pid):
    children = [
        int(one) for task in Path(f"/proc/{pid}/task").iterdir() for one in (task / "children").read_text().split()
    ]
    return [*children, *(one for child in children for one in descendants(child))]


def test_a_killed_tuning_resumes(api, undo, tmp_path):
    before = api.snapshot()
    with tuning_in_background(tmp_path, FIREWALL) as run:
        until_sampled_with(run, but_first=1)
    saved = stored(tmp_path)[0]["api"]["steps"][0]["samples"][:2]
    assert (len(saved), api.iptables_rules()) == (2, [])
    shutil.copytree(tmp_path / "hotpath-results", tmp_path / "stale")

    printed = succeeds(api.play("tune", cwd=tmp_path, **FIREWALL))
    assert "Resuming" in printed
    (step,) = stored(tmp_path)[0]["api"]["steps"]
    assert (len(step["samples"]), step["samples"][:2]) == (4, saved)
    assert api.snapshot() == before

    succeeds(api.play("apply", netfilter_state="nftables"))
    stale = api.play("tune", cwd=tmp_path, hotpath_results_dir="stale", **FIREWALL)
    assert ("no record" in fails(stale), api.iptables_rules()) == (True, [])


@pytest.mark.parametrize(
    ("steps", "moment", "workers_die"),
    [
        ("seccomp", f"test -e {OURS}", True),
        ("netfilter", "nft list tables | grep -q hotpath", True),
        ("netfilter", "test -e /etc/hotpath/firewall.nft", False),
    ],
    ids=["before the restart", "before the confirmation", "while its worker goes on writing"],
)
def test_a_tuning_that_is_killed_in_a_switch_resumes(api, undo, tmp_path, steps, moment, workers_die):
    before, variables = api.snapshot(), {**FIREWALL, "hotpath_steps": steps}
    with tuning_in_background(tmp_path, variables) as run:
        until(api, moment)
        for pid in [run.pid, *(descendants(run.pid) if workers_die else [])]:
            os.kill(pid, signal.SIGKILL)
    assert "Resuming" in succeeds(api.play("tune", cwd=tmp_path, **variables))
    assert len(stored(tmp_path)[0]["api"]["steps"][0]["samples"]) == 4
    assert (api.snapshot(), api.seccomp_modes()) == (before, {"2"})


def test_after_ctrl_c_the_canary_is_named(api, undo, tmp_path):
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_sampled_with(run)
        os.killpg(run.pid, signal.SIGINT)
        printed = " ".join(run.stdout.read().split())
    assert "netfilter on api" in printed
    assert "systemctl start hotpath-lease-end" in printed


@pytest.mark.parametrize(("seconds", "named"), [(5, False), (45, True)], ids=["it returns", "it stays away"])
def test_a_canary_whose_ssh_drops_gets_its_firewall_back_or_is_named(api, api_firewall, undo, tmp_path, seconds, named):
    variables = {
        **NO_FIREWALL,
        "hotpath_reconnect_timeout": 20,
        "benchmark_duration": 3,
        "netfilter_confirm_timeout": 15,
    }
    with tuning_in_background(tmp_path, variables) as run:
        until_loaded_with_the_step(run, tmp_path)
        api.sh(
            f"systemd-run --on-active=0.3 --timer-property=AccuracySec=1ms "
            f"sh -c 'systemctl stop ssh; pkill sshd; sleep {seconds}; systemctl start ssh'"
        )
        printed = run.stdout.read()
        assert run.wait() != 0
    close_connections()
    api.wait_for_ssh()
    assert ("netfilter on api" in printed, "was undone" in printed) == (
        named,
        not named,
    ), printed
    assert api_firewall() == ("open" if named else "guarded")
    assert "not finished" in (tmp_path / "hotpath-results/report.html").read_text()


def test_a_canary_is_put_back_even_where_the_results_cannot_be_written(api, api_firewall, undo, tmp_path):
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_loaded_with_the_step(run, tmp_path)
        # Root may write anywhere, but not to a folder in the draft's place.
        (tmp_path / "hotpath-results/.results.json.draft").mkdir()
        printed = run.stdout.read()
        assert run.wait() != 0
    assert "hotpath_results_dir" in printed, printed
    assert "was undone" in printed, printed
    assert api_firewall() == "guarded"
