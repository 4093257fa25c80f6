import pytest


@pytest.fixture
def undo(api):
    """A list for the shell commands that take back a test's own set-up. The host must then be as it was."""
    before = api.snapshot()
    commands = []
    yield commands
    for command in reversed(commands):
        api.sh(command)
    for switch in api.sh("ls /var/lib/hotpath 2>/dev/null || true").split():
        api.switch(switch.removesuffix(".json"), state="original", accept=["lost_rule_edits"])
        api.sh("systemctl reset-failed api; systemctl restart api")
        api.switch(switch.removesuffix(".json"), state="original")
    assert api.snapshot() == before


@pytest.fixture
def small_firewall(api, undo):
    """The lab's firewall with three blocked addresses, live and saved."""
    api.sh("cp -p /etc/iptables/rules.v4 /root/rules.v4")
    undo.append("cp -p /root/rules.v4 /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4")
    api.sh("sed -i 8,10004d /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4")
    yield
    api.switch("netfilter", state="original", accept=["lost_rule_edits"])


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
