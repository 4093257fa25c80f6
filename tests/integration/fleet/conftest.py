import json

import pytest

from tests.lab.hosts import fleet_names
from tests.support.real_host import RealHost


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
