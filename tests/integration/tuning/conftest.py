import pytest

from tests.support.real_host import succeeds


@pytest.fixture
def undo(api, client):
    """A list for the shell commands that take back a test's set-up on `api`. Both hosts must then be as they were."""
    before, commands = (api.snapshot(), client.snapshot()), []
    yield commands
    for host in (api, client):
        host.sh("test ! -e /var/lib/hotpath.lease || systemctl start hotpath-lease-end")
    if api.exists("/var/lib/hotpath") or client.exists("/var/lib/hotpath"):
        succeeds(api.play("restore", hotpath_hosts="api,client", hotpath_allow_restart=True))
    for command in reversed(commands):
        api.sh(command)
    assert (api.snapshot(), client.snapshot()) == before
