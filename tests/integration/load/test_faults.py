"""Servers that close connections, and tools that do not end."""

import pytest

NGINX, PYTHON = "http://127.0.0.1:8400/", "http://127.0.0.1:8405/"


@pytest.mark.parametrize(
    ("tool", "path"),
    [
        *(("wrk", path) for path in ("ends-at-close", "announces", "silent", "now-and-then")),
        *(("h2load", path) for path in ("announces", "now-and-then")),
    ],
)
def test_a_healthy_server_that_closes_connections_gives_a_valid_run(measure, tool, path):
    (run,) = measure(PYTHON + path, tool=tool, duration=2)["runs"]
    assert (run["requests"] > 0, sum(run["errors"].values())) == (True, 0)
    assert run["closed_connections"] > 0 or path == "announces"


def test_h2load_is_refused_for_answers_that_it_cannot_read(send):
    assert "Set tool to auto" in send(PYTHON + "ends-at-close", tool="h2load")["msg"]


@pytest.mark.parametrize("tool", ["wrk", "h2load"])
def test_a_server_that_drops_requests_does_not(send, tool):
    assert "requests or connections failed" in send(PYTHON + "drops", tool=tool)["msg"]


@pytest.fixture
def wrap(api):
    """Runs a line of shell beside the real tool, whose process number is $$."""

    def install(tool, beside):
        api.write(f"/usr/local/bin/{tool}", f'#!/bin/sh\n({beside}) &\nexec /usr/bin/{tool} "$@"\n')
        api.sh(f"chmod +x /usr/local/bin/{tool}")

    yield install
    api.sh("rm -f /usr/local/bin/wrk /usr/local/bin/h2load")


def running(api, tool):
    return api.sh(f"pgrep -x {tool} || true")


def test_an_h2load_that_hangs_at_its_deadline_is_killed_and_its_log_still_counts(api, wrap, measure, log):
    wrap("h2load", "sleep 1.8; kill -STOP $$")
    (run,) = measure(NGINX, tool="h2load", duration=2)["runs"]
    assert 0 <= len(log()) - run["requests"] < 40
    assert running(api, "h2load") == ""


def test_an_h2load_that_is_too_old_is_named(api, wrap, send):
    wrap("h2load", "true")
    api.sh("sed -i 's/h2load /&--not-in-this-release /' /usr/local/bin/h2load")
    assert "This needs h2load 1.36" in send(NGINX, tool="h2load")["msg"]


def test_a_wrk_that_hangs_is_killed(api, wrap, send):
    wrap("wrk", "sleep 0.5; kill -STOP $$")
    assert "wrk did not end in time" in send(NGINX, tool="wrk", timeout=1)["msg"]
    assert running(api, "wrk") == ""


def test_the_load_ends_even_if_the_module_is_killed(api, wrap, send):
    # At a rate, h2load has no end of its own.
    wrap("h2load", "sleep 0.5; kill -KILL $PPID")
    assert send(NGINX, tool="h2load", rate=50)["failed"]
    api.sh("timeout 60 sh -c 'while pgrep -x h2load; do sleep 1; done' || true")
    assert running(api, "h2load") == ""
