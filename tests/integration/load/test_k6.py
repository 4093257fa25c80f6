"""The shipped example, used as the manual says."""

import json
import shutil

import pytest

from tests.lab.hosts import SSH_CONFIG
from tests.support import interpreters
from tests.support.distribution import ROOT, output
from tests.support.real_host import ansible, fails, succeeds

PLAY = """
- hosts: api
  gather_facts: false
  roles: [hotpath.linux.benchmark]
  tasks:
    - ansible.builtin.copy: {content: "{{ benchmark_result | to_json }}", dest: result.json, mode: "0600"}
      delegate_to: localhost
"""


@pytest.fixture(scope="module", autouse=True)
def _k6(api):
    output("scp", "-F", SSH_CONFIG, interpreters.k6(), "api:/usr/local/bin/k6")
    yield
    api.sh("rm /usr/local/bin/k6")


@pytest.fixture
def play(servers, tmp_path, monkeypatch):
    for name in ("k6.js", "k6.yml"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    (tmp_path / "play.yml").write_text(PLAY)
    monkeypatch.setenv("PWD", str(tmp_path))

    def run(path, **options):
        quick = {"url": f"http://127.0.0.1:8400/{path}", "duration": 3, "warmup": 0, "connections": 8}
        variables = json.dumps({f"benchmark_{name}": value for name, value in (quick | options).items()})
        return ansible("ansible-playbook", "play.yml", "-e", "@k6.yml", "-e", variables, cwd=tmp_path)

    return run


def test_k6_counts_what_the_server_saw(play, log, tmp_path):
    succeeds(play(""))
    result = json.loads((tmp_path / "result.json").read_text())
    assert 0 <= len(log()) - result["runs"][0]["requests"] < 50, "the server's own count, with the probes"
    assert 0 < result["latency_ms"]["p50"] < result["latency_ms"]["p99"]


def test_k6_holds_the_rate_on_short_connections(play, log):
    succeeds(play("", rate=100, keepalive=False))
    lines = log()
    assert 285 <= len({line.connection for line in lines}) <= len(lines) < 350


def test_k6_counts_latency_from_when_a_request_was_due(play, tmp_path):
    # A quarter of the requests fall due in a stall, though only one can be sent during it.
    succeeds(play("", url="http://127.0.0.1:8405/stalls", rate=50, connections=1, duration=12))
    assert json.loads((tmp_path / "result.json").read_text())["latency_ms"]["p90"] > 150


def test_k6_checks_the_certificate_unless_the_risk_is_accepted(play):
    assert "invalid" in fails(play("", url="https://127.0.0.1:8401/", duration=1))
    succeeds(play("", url="https://127.0.0.1:8401/", duration=1, accept=["unverified_server"]))


def test_the_failures_that_k6_sees_make_the_run_invalid(play):
    assert "invalid" in fails(play("flaky"))
