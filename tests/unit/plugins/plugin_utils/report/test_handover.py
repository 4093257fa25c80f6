from pathlib import Path

from plugins.plugin_utils._report.terminal import handover
from tests.support.tunings import Tuning, canary


def told(tuning):
    return handover.lines(tuning.standing, Path("/results/decision.yml"), ["/my hosts"], ["@tuning.yml"], "web")


def test_a_kept_step_is_named_with_a_preview_that_has_the_decision_last():
    stays, dummy, command = told(Tuning(api=canary("seccomp")).run())
    assert (stays.startswith("api: "), "seccomp" in stays) == (True, True)
    given = "-e @tuning.yml -e @/results/decision.yml -e hotpath_hosts=web"
    assert command == f"  ansible-playbook -i '/my hosts' hotpath.linux.apply {given} --check"


def test_nothing_is_to_be_rolled_out_after_a_tuning_that_kept_nothing_or_did_not_finish():
    measured = Tuning(api=canary("seccomp", hotpath_keep="none")).run()
    for tuning in (measured, Tuning(api=canary("seccomp")).run(lambda *_: 1000)):
        (line,) = told(tuning)
        assert "seccomp" not in line
    assert told(Tuning(api=canary("seccomp")).killed_while_on("seccomp")) == []
