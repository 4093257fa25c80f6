import json

import pytest

from tests.lab.hosts import fleet_names
from tests.support.real_host import RealHost

DROP_INS = "/etc/systemd/system/api.service.d"


@pytest.fixture(scope="session")
def fleet():
    return [RealHost(name) for name in fleet_names()]


@pytest.fixture
def web(fleet):
    """The first host, which the test must leave as it found it."""
    before = fleet[0].snapshot()
    yield fleet[0]
    assert fleet[0].snapshot() == before


@pytest.fixture
def balancer(tmp_path):
    """Drain and undrain tasks that keep a log on the controller."""

    class Balancer:
        log = tmp_path / "log"

        def __init__(self):
            self.variables = {}
            self.log.touch()
            for verb in ("drain", "undrain"):
                script = f"echo {verb} {{{{ inventory_hostname }}}} >> {self.log}"
                task = {"ansible.builtin.shell": script, "delegate_to": "localhost"}
                (tmp_path / f"{verb}.yml").write_text(json.dumps([task]))
                self.variables[f"hotpath_{verb}_tasks"] = str(tmp_path / f"{verb}.yml")

        def events(self):
            """Those since the last call."""
            lines = self.log.read_text().splitlines()
            self.log.write_text("")
            return lines

    return Balancer()


@pytest.fixture
def side(web):
    """A second service with a filter."""
    unit = "/etc/systemd/system/side.service"
    web.write(unit, "[Service]\nExecStart=/usr/bin/sleep infinity\nLockPersonality=yes\n")
    web.sh("systemctl daemon-reload; systemctl start side")
    yield
    web.put_back()
    web.sh(f"systemctl stop side; rm {unit}; systemctl daemon-reload")


@pytest.fixture
def picky(fleet):
    """Makes a host's API run a shell command before it starts."""
    hosts = set()

    def install(host, command, start="/usr/sbin/nginx -c /etc/nginx/api.conf"):
        hosts.add(host)
        host.write("/root/start", f"#!/bin/sh\n{command}\nexec {start}\n")
        host.write(f"{DROP_INS}/picky.conf", "[Service]\nExecStart=\nExecStart=/bin/sh /root/start\n")
        host.sh("systemctl daemon-reload")

    yield install
    for host in hosts:
        host.sh(f"rm -r {DROP_INS}; systemctl daemon-reload; systemctl reset-failed api; systemctl restart api")
