"""Finding what runs iptables unattended, on a tree of real files."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.host import Host
from plugins.module_utils._switches.firewall.boot import callers

OPENS = "iptables -I INPUT -s 192.0.2.7 -j ACCEPT\n"
CHANGING = [
    f"*/5 * * * * root /sbin/{OPENS}",
    'IPT=$(which ip6tables)\n$IPT -w -A "$CHAIN" -s "$1" -j ACCEPT\n',
    'run(["iptables-nft", "--insert", "INPUT", "-s", address, "-j", "ACCEPT"])\n',
    "    pre-up iptables-restore < /etc/firewall\n",
    "command = /usr/sbin/iptables -D INPUT -s %IP% -j DROP\n",
]
HARMLESS = [
    f"# {OPENS}",
    "iptables-save > /var/backups/rules\n",
    "iptables -L INPUT -nv | grep -A 3 DROP\n",
    "tar -czf backup.tgz /etc/iptables/rules.v4\n",
    "dockerd --iptables=false\n",
    "systemctl is-active iptables.service\n",
]


@given(st.lists(st.sampled_from([*CHANGING, *HARMLESS])))
def test_a_text_counts_if_a_line_of_it_changes_rules(lines):
    assert callers.changes_rules("".join(lines)) == any(line in CHANGING for line in lines)


@pytest.mark.parametrize(
    ("state", "counts"),
    [("ActiveState=active", True), ("TriggeredBy=allow.timer", True), ("ActiveState=inactive\nTriggeredBy=", False)],
)
def test_scripts_are_followed_from_jobs_and_services_and_logs_are_not(tmp_path, monkeypatch, state, counts):
    files = {
        "cron.d/allow": f"* * * * * root {tmp_path}/outer >> {tmp_path}/log\n",
        "outer": f"#!/bin/sh\n. {tmp_path}/inner.sh; {tmp_path}/outer; {tmp_path}/program\n",
        "inner.sh": OPENS,
        "log": OPENS,
        "program": f"\x7fELF\0{OPENS}",
        "daemon.py": OPENS,
    }
    (tmp_path / "cron.d").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    shown = f"Id=allow.service\n{state}\nExecStart={{ argv[]=python3 {tmp_path}/daemon.py ; }}\n\n"
    shown += f"Id=ufw.service\nActiveState=active\nExecStart={OPENS}"
    host = Host(SimpleNamespace())
    monkeypatch.setattr(host, "run", lambda _argv: shown)
    monkeypatch.setattr(callers, "_PLACES", (f"{tmp_path}/cron.d", f"{tmp_path}/missing"))
    assert callers.observe(host) == [f"{tmp_path}/daemon.py"] * counts + [f"{tmp_path}/inner.sh"]
