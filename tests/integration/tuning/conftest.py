import pytest


@pytest.fixture
def undo(api, client, short_blocklist):
    """A list for the shell commands that take back a test's set-up on `api`. Both hosts must then be as they were."""
    before, commands = (api.snapshot(), client.snapshot()), []
    yield commands
    for host in (api, client):
        host.sh("test ! -e /var/lib/hotpath.lease || systemctl start hotpath-lease-end")
        host.put_back()
    for command in reversed(commands):
        api.sh(command)
    assert (api.snapshot(), client.snapshot()) == before


@pytest.fixture
def as_found(api, undo):
    """The host's snapshot. The test may change the IPv4 rules, live and saved."""
    api.sh("cp -p /etc/iptables/rules.v4 /root/rules.v4")
    undo.append("cp -p /root/rules.v4 /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4")
    return api.snapshot()
