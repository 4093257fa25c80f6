import pytest

from tests.support.real_host import succeeds

pytestmark = pytest.mark.usefixtures("short_blocklist")
ALL_FIFTEEN = """
SystemCallFilter=@system-service
SystemCallLog=@clock
SystemCallArchitectures=native
RestrictAddressFamilies=AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
MemoryDenyWriteExecute=yes
PrivateDevices=yes
ProtectClock=yes
ProtectHostname=yes
ProtectKernelTunables=yes
ProtectKernelModules=yes
ProtectKernelLogs=yes
"""
# Installs a filter of one instruction, "allow".
SELF_FILTERING = """
import ctypes, struct, time
code = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", 1, ctypes.addressof(code)), 0, 0) == 0
time.sleep(3600)
"""
# Three calls, each forbidden by another directive. It writes down those that work.
TRYING = """
import ctypes, mmap, socket, time
calls = {
    "inet": socket.socket,
    "executable": lambda: mmap.mmap(-1, 4096, prot=7),
    "namespace": lambda: 1 / (ctypes.CDLL(None).unshare(0x04000000) + 1),
}
with open("/run/worked", "w") as worked:
    for name, call in calls.items():
        try:
            call()
            print(name, file=worked)
        except (OSError, ZeroDivisionError):
            pass
time.sleep(3600)
"""
DROP_IN = "/etc/systemd/system/api.service.d/zz-hotpath-seccomp.conf"


def test_a_restart_is_pending_until_it_happens_in_both_directions(api, undo):
    for state, old, new in (("disabled", "2", "0"), ("original", "0", "2")):
        first = api.switch("seccomp", state=state, services="api")
        again = api.switch("seccomp", state=state, services="api.service")
        assert (first["changed"], again["changed"]) == (True, False)
        assert first["pending"]["restart"] == again["pending"]["restart"] == ["api.service"]
        assert api.seccomp_modes() == {old}
        assert api.exists("/var/lib/hotpath/seccomp.json")
        api.sh("systemctl restart api")
        assert api.switch("seccomp", state=state, services="api")["pending"]["restart"] == []
        assert api.seccomp_modes() == {new}
    assert not api.exists("/var/lib/hotpath")


def test_check_mode_prints_the_plan(api, undo):
    result = api.switch("seccomp", "--check", "--diff", state="disabled", services="api")
    assert "+SystemCallFilter=" in result["printed"]
    assert "$ systemctl daemon-reload" in result["printed"]
    assert result["pending"]["restart"] == ["api.service"]
    assert not api.exists(DROP_IN)


def test_all_fifteen_directives_go_on_a_template_instance_and_a_second_call_adds(api, service):
    api.write("/root/trying.py", TRYING)
    service("hardened@a", ALL_FIFTEEN + "ProtectSystem=full", "/usr/bin/python3 /root/trying.py")
    assert api.sh("cat /run/worked") == ""
    api.switch("seccomp", state="disabled", services="api")
    result = api.switch("seccomp", state="disabled", services="hardened@a")
    assert result["pending"]["restart"] == ["hardened@a.service", "api.service"]
    assert sum(loss.startswith("hardened@a") for loss in result["gives_up"]) == 15
    assert sum("more than" in loss for loss in result["gives_up"]) == 6
    for state, mode, worked in (("disabled", "0", "inet executable namespace"), ("original", "2", "")):
        done = api.play("apply", seccomp_state=state, hotpath_allow_restart=True)
        assert done.returncode == 0, done.stdout
        assert api.seccomp_modes("hardened@a") == api.seccomp_modes() == {mode}
        assert api.sh("sleep 0.5; xargs < /run/worked") == worked
        assert api.sh("systemctl show --value -p ProtectSystem hardened@a") == "full"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"services": "Api"}, "Api.service"),
        ({"services": []}, "services"),
        ({"services": "api", "engines": "cri-o"}, "cri-o"),
        ({"services": "api", "engines": "podman"}, "no Podman"),
    ],
)
def test_bad_input_is_refused(api, options, cause):
    assert cause in api.refusal("seccomp", state="disabled", **options)


def test_dynamic_user_is_refused_before_another_service_is_touched(api, service):
    service("dynamic", "DynamicUser=yes")
    assert api.fact("seccomp", services="dynamic")["services"]["dynamic.service"]["cause"] == "DynamicUser"
    assert "DynamicUser=yes" in api.refusal("seccomp", state="disabled", services="api, dynamic")


def test_a_service_without_a_filter_is_left_alone(api, service):
    service("plain", "")
    for state in ("disabled", "enabled"):
        result = api.switch("seccomp", state=state, services="plain")
        assert not result["changed"]
        assert "plain.service" in result["warned"]
    assert not api.exists("/var/lib/hotpath")


def test_a_filter_of_the_programs_own_is_no_success(api, service):
    api.write("/root/filtering.py", SELF_FILTERING)
    service("own", "LockPersonality=yes", "/usr/bin/python3 /root/filtering.py")
    api.switch("seccomp", state="disabled", services="own")
    api.sh("systemctl restart own; sleep 1")
    assert "itself" in api.module("seccomp", state="disabled", services="own")["msg"]


def test_directives_go_whichever_drop_in_sets_them_and_by_whichever_name(api, service, undo):
    service("overridden", "")
    folder = "/etc/systemd/system/overridden.service.d"
    undo.append("rm /etc/systemd/system/nickname.service")
    api.sh("ln -s overridden.service /etc/systemd/system/nickname.service")
    for name, directive in (("zzz", "LockPersonality"), ("~last", "RestrictRealtime")):
        api.write(f"{folder}/{name}.conf", f"[Service]\n{directive}=yes\n")
        api.sh("systemctl daemon-reload; systemctl restart overridden; sleep 0.2")
        assert api.switch("seccomp", state="disabled", services="nickname")["pending"]["restart"] == [
            "overridden.service"
        ]
        api.sh("systemctl restart overridden; sleep 0.2")
        assert api.seccomp_modes("overridden") == {"0"}
    api.switch("seccomp", state="original")
    assert set(api.sh(f"ls {folder}").split()) == {"zzz.conf", "~last.conf"}


def test_a_restore_brings_the_filter_back_after_someone_has_deleted_our_drop_in(api, service):
    service("relaxed", "LockPersonality=yes")
    succeeds(api.play("apply", seccomp_state="disabled", seccomp_services="api,relaxed", hotpath_allow_restart=True))
    # The owner takes the filter out of one unit for good.
    api.sh(f"""
        rm {DROP_IN}; sed -i /LockPersonality/d $(systemctl show --value -p FragmentPath relaxed)
        rm /etc/systemd/system/relaxed.service.d/*; systemctl daemon-reload
    """)
    assert api.switch("seccomp", state="original")["pending"]["restart"] == ["api.service"]
    assert api.exists("/var/lib/hotpath/seccomp.json")
    assert "relaxed.service" in succeeds(api.play("restore", hotpath_allow_restart=True))
    assert (api.seccomp_modes(), api.seccomp_modes("relaxed"), api.exists("/var/lib/hotpath")) == ({"2"}, {"0"}, False)


def test_services_that_keep_crashing_can_be_switched_there_and_back(api, undo):
    # So many that some control group always goes while they are being read.
    names, unit = [f"crashing@{number}" for number in range(12)], "/etc/systemd/system/crashing@.service"
    undo.append(f"systemctl stop 'crashing@*'; rm {unit}; systemctl daemon-reload; systemctl reset-failed")
    settings = "ExecStart=/usr/bin/sleep 0.1\nRestart=always\nLockPersonality=yes\n"
    api.write(unit, f"[Unit]\nStartLimitIntervalSec=0\n[Service]\n{settings}")
    api.sh(f"systemctl daemon-reload; systemctl start {' '.join(names)}")
    assert api.switch("seccomp", state="disabled", services=names)["changed"]
    assert api.switch("seccomp", state="original")["changed"]
    assert not api.exists("/etc/systemd/system/crashing@0.service.d")
