import pytest


@pytest.fixture
def undo(api, short_blocklist):
    """A list for the shell commands that take back a test's own set-up. The host must then be as it was."""
    before = api.snapshot()
    commands = []
    yield commands
    for command in reversed(commands):
        api.sh(command)
    api.put_back()
    assert api.snapshot() == before


@pytest.fixture
def own_rules(api, undo):
    """The test may change the IPv4 rules, live and saved."""
    api.sh("cp -p /etc/iptables/rules.v4 /root/rules.v4")
    undo.append("cp -p /root/rules.v4 /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4")
    yield
    api.put_back()


@pytest.fixture
def service(api, undo):
    """Starts a service with the given settings."""

    def start(name, settings, command="/usr/bin/sleep infinity"):
        path = f"/etc/systemd/system/{name.partition('@')[0] + '@' if '@' in name else name}.service"
        api.write(path, f"[Service]\nExecStart={command}\n{settings}\n")
        undo.append(
            f"systemctl stop {name}; rm -rf {path} /etc/systemd/system/{name}.service.d; systemctl daemon-reload"
        )
        api.sh(f"systemctl daemon-reload; systemctl start {name}; sleep 0.5")

    return start
