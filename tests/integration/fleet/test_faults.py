from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.faults import kill_sweep
from tests.support.real_host import fails, outcomes, succeeds

SECCOMP = {"state": "disabled", "services": ["api"]}
CHANGES = [("seccomp", SECCOMP), ("netfilter", {"state": "nftables"})]
DROP_INS = "/etc/systemd/system/api.service.d"
OURS = f"{DROP_INS}/zz-hotpath-seccomp.conf"
GUARDED = "iptables-legacy-save | grep -q ':INPUT DROP' || nft list ruleset | grep -q 'hook input.*policy drop'"
NO_LEGACY = "test -z \"$(iptables-legacy-save | grep '^-A')\""


def full(folder):
    """Shell commands that move a folder to a full disk, and back."""
    fill = f"cp -a {folder} /root/copy; mount -t tmpfs -o size=20m,mode=755 tmpfs {folder}; cp -a /root/copy/. {folder}"
    free = f"rm {folder}/ballast; rm -r /root/copy; cp -a {folder} /root/copy; umount {folder}; "
    free += f"find {folder} -mindepth 1 -delete; cp -a /root/copy/. {folder}; rm -r /root/copy"
    return f"{fill}; ! cat /dev/zero > {folder}/ballast", free, "No space left"


def read_only(folder):
    return f"mount --bind {folder} {folder}; mount -o remount,bind,ro {folder}", f"umount {folder}", "Read-only"


def test_seccomp_survives_a_kill_at_every_step(web):
    kills = kill_sweep(web, "seccomp", SECCOMP, f"test -e {OURS}; ! systemctl show api | grep LockPersonality=yes")
    assert any("daemon-reload" in kill for kill in kills)


@pytest.mark.parametrize(
    ("options", "switched", "always"),
    [
        ({"state": "nftables"}, f"{NO_LEGACY}; systemctl is-enabled hotpath-nftables", GUARDED),
        ({"state": "iptables_nft"}, f"{NO_LEGACY}; iptables --version | grep nf_tables", GUARDED),
        ({"state": "disabled", "accept": ["open_firewall"], "block_modules": True}, NO_LEGACY, "true"),
    ],
    ids=["nftables", "iptables_nft", "disabled"],
)
def test_netfilter_survives_a_kill_at_every_step(web, options, switched, always):
    kills = kill_sweep(web, "netfilter", options, switched, always, also="ls /run | grep hotpath-netfilter || true")
    assert any("systemd-run" in kill for kill in kills)


@pytest.mark.parametrize(
    ("change", "disk"),
    [
        (CHANGES[1], full("/var/lib/hotpath")),
        (CHANGES[1], full("/etc")),
        (CHANGES[1], read_only("/var/lib")),
        (CHANGES[0], full("/etc")),
        (CHANGES[0], read_only("/etc")),
    ],
)
def test_a_full_or_read_only_disk_loses_nothing(web, change, disk):
    (switch, options), (spoil, mend, cause) = change, disk
    before = web.snapshot()
    web.sh(f"mkdir -m 700 /var/lib/hotpath; {spoil}")
    result = web.module(switch, **options)
    web.sh(f"{mend}; rmdir /var/lib/hotpath || true")
    assert (result["failed"], cause in result["msg"]) == (True, True), result["printed"]
    web.sh(GUARDED)
    web.switch(switch, state="original")
    assert web.snapshot() == before

    web.switch(switch, **options)
    web.sh(spoil)
    result = web.module(switch, state="original")
    web.sh(mend)
    # An undo may need no room. It has ended exactly if its journal is gone.
    assert (result["failed"], cause in result.get("msg", "")) == (web.exists(f"/var/lib/hotpath/{switch}.json"),) * 2
    web.sh(GUARDED)
    web.switch(switch, state="original")


def test_two_runs_at_once_make_one_change(web):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: web.switch("seccomp", **SECCOMP), range(3)))
    assert sorted(result["changed"] for result in results) == [False, False, True]
    web.put_back()


def test_a_run_that_is_locked_out_does_not_undo_the_other_runs_change(web):
    web.switch("seccomp", **SECCOMP)
    web.sh("systemd-run --unit holder flock /run/hotpath.lock sleep 600; sleep 0.5")
    done = web.play("apply", seccomp_state="disabled", hotpath_services="api", hotpath_allow_restart=True)
    web.sh("systemctl stop holder")
    assert (outcomes(done), "Another run" in fails(done)) == ({"untouched": "web1"}, True)
    assert web.exists(OURS)
    web.put_back()


@pytest.mark.parametrize(("switch", "options"), CHANGES)
def test_files_that_someone_deleted_come_back_or_stay_gone(web, switch, options):
    web.switch(switch, **options)
    delete = "find /etc -type f -path '*hotpath*' -delete; systemctl daemon-reload"
    switched = web.snapshot()
    web.sh(delete)
    assert web.fact(switch)["drifted"]
    assert web.switch(switch, **options)["changed"]
    assert web.snapshot() == switched
    web.sh(delete)
    succeeds(web.play("restore", hotpath_allow_restart=True))


def test_a_file_that_someone_edited_is_not_overwritten(web):
    web.switch("seccomp", **SECCOMP)
    web.sh(f"sed -i /LockPersonality/d {OURS}; echo Nice=5 >> {OURS}; systemctl daemon-reload")
    assert OURS in web.refusal("seccomp", **SECCOMP)
    assert OURS in web.switch("seccomp", state="original")["warned"]
    assert web.sh(f"cat {OURS}").split() == ["[Service]", "Nice=5"]
    web.sh(f"rm -r {DROP_INS}; systemctl daemon-reload")


def test_a_journal_that_is_damaged_or_newer_is_refused_and_kept(web):
    journal = "/var/lib/hotpath/seccomp.json"
    web.switch("seccomp", **SECCOMP)
    web.sh(f"cp {journal} /root/journal")
    for script, cause in [
        ("s/api.service/app.service/", "damaged"),
        ("d", "damaged"),
        ('s/"version": [0-9]*/"version": 99/', "version 99"),
    ]:
        web.sh(f"sed '{script}' /root/journal > {journal}")
        spoilt = web.snapshot(), web.sh(f"cat {journal}")
        assert cause in fails(web.play("restore"))
        assert web.fact("seccomp")["switched"] == "unknown"
        assert (web.snapshot(), web.sh(f"cat {journal}")) == spoilt
    web.sh(f"cp /root/journal {journal}")
    web.put_back()


def test_only_root_reads_the_journal(web):
    web.sh("mkdir -m 777 /var/lib/hotpath")
    web.switch("seccomp", **SECCOMP)
    assert web.sh("stat -c '%a %U' /var/lib/hotpath /var/lib/hotpath/*").splitlines() == ["700 root", "600 root"]
    web.put_back()


@pytest.mark.parametrize("name", ["../../../root/x", "-H"])
def test_a_name_is_never_a_path_or_an_option(web, name):
    assert "systemd service" in web.refusal("seccomp", state="disabled", services=[name])


@pytest.mark.parametrize(
    "link", [OURS, f"{DROP_INS}/.zz-hotpath-seccomp.conf.hotpath-draft", "/var/lib/hotpath/.seccomp.json.hotpath-draft"]
)
@pytest.mark.parametrize("target", ["/root/precious", "/root/absent"])
def test_a_link_in_our_place_leads_no_write_elsewhere(web, link, target):
    web.sh(f"echo mine > /root/precious; mkdir -p $(dirname {link}); ln -s {target} {link}")
    web.module("seccomp", **SECCOMP)
    web.switch("seccomp", state="original")
    assert (web.sh("cat /root/precious"), web.exists("/root/absent")) == ("mine", False)
    web.sh(f"rm -rf {DROP_INS}; systemctl daemon-reload")


def test_a_service_that_was_renamed_since_loses_our_drop_in(web):
    units = "/etc/systemd/system"
    web.write(f"{units}/old.service", "[Service]\nExecStart=/usr/bin/sleep infinity\nLockPersonality=yes\n")
    web.switch("seccomp", state="disabled", services="old")
    web.sh(f"cd {units}; mv old.service new.service; ln -s new.service old.service; systemctl daemon-reload")
    web.sh("systemctl start new; sleep 0.5")
    assert web.seccomp_modes("new") == {"0"}
    succeeds(web.play("restore", hotpath_allow_restart=True))
    assert web.seccomp_modes("new") == {"2"}
    web.sh(f"systemctl stop new; rm {units}/old.service {units}/new.service; systemctl daemon-reload")
