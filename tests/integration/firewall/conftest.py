import pytest

from tests.support import real_host

TABLES = {
    "filter": "INPUT FORWARD OUTPUT",
    "nat": "PREROUTING INPUT OUTPUT POSTROUTING",
    "mangle": "PREROUTING INPUT FORWARD OUTPUT POSTROUTING",
    "raw": "PREROUTING OUTPUT",
    "security": "INPUT FORWARD OUTPUT",
}
EMPTY = "".join(
    f"*{table}\n" + "".join(f":{chain} ACCEPT [0:0]\n" for chain in chains.split()) + "COMMIT\n"
    for table, chains in TABLES.items()
)


@pytest.fixture(autouse=True)
def undo(api, short_blocklist, monkeypatch):
    """Takes the shell commands that undo a test's own set-up, after `original`."""
    monkeypatch.setattr(real_host, "LONGEST_RUN", 150)
    before = api.snapshot()
    api.write("/root/empty.rules", EMPTY)
    api.sh("cp -a /etc/iptables /root/")
    commands = []
    yield commands
    try:
        api.sh("rm -f /usr/local/sbin/*")
        api.put_back()
    finally:
        for command in reversed(commands):
            api.sh(command)
        api.sh("""
            cp -a /root/iptables /etc/; nft flush ruleset
            iptables-restore /root/empty.rules; ip6tables-restore /root/empty.rules; netfilter-persistent start
        """)
    assert api.snapshot() == before


@pytest.fixture
def firewall(api):
    """Makes a text the host's only rules of a family, live and saved."""

    def install(text, family="v4"):
        restore = "iptables-restore" if family == "v4" else "ip6tables-restore"
        api.write(f"/etc/iptables/rules.{family}", text)
        api.sh(f"cat /root/empty.rules /etc/iptables/rules.{family} | {restore}")

    return install


@pytest.fixture
def every_rule(api):
    """Of all tables and both families, in one back end."""

    def read(kind="legacy"):
        lines = api.sh(f"iptables-{kind}-save 2>/dev/null; ip6tables-{kind}-save 2>/dev/null").splitlines()
        return sorted(line.partition(" [")[0] for line in lines if line.startswith("-A") or " DROP [" in line)

    return read


@pytest.fixture
def wrap(api):
    """Puts a shell script in front of one of the host's programs, which it reaches as `real`."""

    def install(program, script):
        api.write(f"/usr/local/sbin/{program}", f'#!/bin/sh\nreal() {{ /usr/sbin/{program} "$@"; }}\n{script}\n')
        api.sh(f"chmod +x /usr/local/sbin/{program}")

    return install


@pytest.fixture
def nft_backed(api, undo):
    """Call it to have the same rules in the nft back end, as most hosts do."""

    def move():
        each = "for tool in iptables ip6tables; do update-alternatives --quiet --set $tool /usr/sbin/$tool-{}; done"
        undo.append(each.format("legacy"))
        api.sh(f"{each.format('nft')}; netfilter-persistent start")
        api.sh("iptables-legacy-restore /root/empty.rules; ip6tables-legacy-restore /root/empty.rules")

    return move
