import pytest

from plugins.module_utils._core.errors import Refusal
from tests.support.tunings import Tuning, canary
from tests.unit.model_host import INTERRUPTING, REBOOTS, RECREATES, RESTARTS, ModelHost

FORBIDDEN = {"hotpath_allow_reboot": False, "hotpath_allow_restart": False}


@pytest.mark.parametrize(
    ("steps", "host", "cause"),
    [
        ("seccomp", ModelHost(seccomp=REBOOTS), "hotpath_allow_reboot"),
        ("seccomp", ModelHost(seccomp=RESTARTS), "hotpath_allow_restart"),
        ("seccomp", ModelHost(seccomp=RECREATES), "hotpath_recreate_tasks"),
        ("seccomp", ModelHost().having(seccomp="disabled"), "hotpath.linux.restore"),
        ("syscall_audit", ModelHost(), "hotpath_services"),
    ],
)
def test_what_a_step_would_lack_is_refused_in_the_plan(steps, host, cause):
    with pytest.raises(Refusal, match=f"^api: .*{cause}"):
        Tuning(api=canary(steps, host, **FORBIDDEN)).plan()
    assert host.made("switch", *INTERRUPTING) == []


def test_the_plan_names_all_refusals_at_once():
    a, b = ModelHost(cpu_mitigations=REBOOTS, seccomp=RESTARTS), ModelHost()
    a.refusals, b.refusals = {"netfilter": "Docker owns it."}, {"seccomp": "No such unit.", "netfilter": "No nft."}
    b.ailment = lambda _: "unhealthy"
    steps, variables = "cpu_mitigations,[seccomp,netfilter]", FORBIDDEN | {"hotpath_health_url": "http://api/"}
    with pytest.raises(Refusal) as refusal:
        Tuning(a=canary(steps, a, **variables), b=canary(steps, b, **variables, hotpath_pairs=3)).plan()
    expected = [
        ("a: ", "hotpath_allow_reboot"),
        ("a: ", "Docker owns it."),
        ("a: ", "hotpath_allow_restart"),
        ("b: ", "503"),
        ("b: ", "No such unit."),
        ("b: ", "No nft."),
        ("a and b", "hotpath_pairs"),
    ]
    for line, (hosts, named) in zip(str(refusal.value).splitlines(), expected, strict=True):
        assert (line.startswith(hosts), named in line) == (True, True), line


def test_options_that_really_differ_are_refused_in_the_plan():
    first = canary("netfilter", netfilter_untracked_ports=[80, 443])
    Tuning(a=first, b=canary("netfilter", netfilter_untracked_ports="443,80")).plan()
    with pytest.raises(Refusal, match="netfilter_untracked_ports"):
        Tuning(a=first, b=canary("netfilter")).plan()
    with pytest.raises(Refusal, match="netfilter_state"):
        Tuning(a=first, b=first.asking(netfilter_state="disabled")).plan()
