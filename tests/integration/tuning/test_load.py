"""Both tools against a server that checks what they send, and the role with several clients."""

import json

import pytest

from tests.support.real_host import ansible, succeeds
from tests.support.real_tuning import LOAD

QUICK = {"duration": 1, "warmup": 0, "startup_timeout": 5, "connections": 4, "threads": 1}
BODY = 'hidden-body "quoted" \\ ]] é'
SERVER = """
daemon off; pid /run/strict/pid; events {}
http {
    log_format seen escape=json '["$request_method", "$request_uri", "$http_host", "$http_token", "$request_body"]';
    access_log off;
    keepalive_requests 100000000;
    server {
        listen 127.0.0.1:8443 ssl;
        ssl_certificate /run/strict/cert; ssl_certificate_key /run/strict/key;
        location /orders { access_log /run/strict/seen seen; proxy_pass http://127.0.0.1:8080/; }
        location /late { if ($connection_requests != 1) { return 302 /; } return 200; }
        location /flaky { if ($connection_requests != 1) { return 503; } return 200; }
    }
}
"""


@pytest.fixture(scope="module")
def server(api):
    api.write("/run/strict/nginx.conf", SERVER)
    api.sh("""
        cd /run/strict; openssl req -x509 -newkey ed25519 -nodes -subj /CN=lab -keyout key -out cert 2>/dev/null
        systemd-run --collect --unit strict nginx -c /run/strict/nginx.conf
    """)
    yield "https://127.0.0.1:8443"
    api.sh("systemctl stop strict; rm -r /run/strict")


def role(folder, *flags, **variables):
    """The role's result, and all that was printed."""
    save = {"content": "{{ benchmark_result | to_json }}", "dest": str(folder / "result.json")}
    play = {"hosts": "api", "gather_facts": False, "roles": ["hotpath.linux.benchmark"]}
    (folder / "site.yml").write_text(json.dumps([play | {"tasks": [{"copy": save, "delegate_to": "localhost"}]}]))
    (folder / "vars.json").write_text(json.dumps(LOAD | variables))
    printed = succeeds(ansible("ansible-playbook", "site.yml", "-e", "@vars.json", *flags, cwd=folder))
    return json.loads((folder / "result.json").read_text()), printed


@pytest.mark.parametrize("tool", ["wrk", "h2load"])
def test_the_request_arrives_whole_over_https_and_its_secrets_nowhere_else(api, server, tmp_path, tool):
    api.sh(": > /run/strict/seen")
    options = QUICK | {"url": f"{server}/orders?key=hidden-query", "method": "put", "body": BODY, "tool": tool}
    options |= {"headers": {"Token": "hidden-token", "Host": "shop"}, "clients": []}
    options["accept"] = ["visible_headers"] if tool == "h2load" else []
    result, printed = role(tmp_path, "-vvv", **{f"benchmark_{name}": value for name, value in options.items()})
    (line,) = api.sh("sort /run/strict/seen | uniq -c").splitlines()
    count, seen = line.split(maxsplit=1)
    assert json.loads(seen) == ["PUT", "/orders?key=hidden-query", "shop", "hidden-token", BODY]
    assert 0 <= int(count) - result["runs"][0]["requests"] < 30, "the server's own count, with the probes"
    assert (result["load"]["senders"], result["load"]["on_the_server"]) == ({"api": tool}, True)
    assert "server itself" in printed
    assert "hidden-" not in printed + json.dumps(result) + api.sh("journalctl -o export --since -5min")


@pytest.mark.parametrize("tool", ["wrk", "h2load"])
@pytest.mark.parametrize(("path", "cause"), [("/late", "redirects"), ("/flaky", "400")])
def test_answers_that_go_bad_under_load_make_a_run_invalid(api, server, tool, path, cause):
    result = api.module("http_benchmark", url=server + path, tool=tool, **QUICK)
    assert (result["failed"], "requests_per_second" in result) == (True, False)
    assert cause in result["msg"]


def test_clients_send_at_the_same_time(api, tmp_path):
    variables = {"benchmark_clients": ["client", "api"], "benchmark_headers": {"Token": "hidden-token"}}
    variables["hotpath_accept"] = ["unverified_server"]
    result, printed = role(tmp_path, "-vvv", benchmark_duration=4, benchmark_start_delay=8, **variables)
    assert printed.count("RETRYING") < 10, "a finished job is seen as finished"
    assert "hidden-" not in printed
    assert sorted(run["client"] for run in result["runs"]) == ["api", "client"]
    assert result["requests_per_second"] == pytest.approx(sum(run["requests_per_second"] for run in result["runs"]))
    assert result["server_cpu"]["microseconds_per_request"] > 0
    assert api.sh("ls ~/.ansible_async 2>/dev/null || true") == ""


def test_a_missing_tool_is_installed_only_with_leave(client):
    # The lab has no network, so the host's own wrk becomes the one package of a local repository.
    client.sh("""
        mkdir -p /srv/repo/wrk/DEBIAN; cd /srv/repo; cp --parents /usr/bin/wrk wrk
        printf '%s: %s\\n' Package wrk Version 9 Architecture all Maintainer lab Description wrk > wrk/DEBIAN/control
        dpkg-deb -b wrk wrk.deb; dpkg -r wrk
        (cat wrk/DEBIAN/control; echo Filename: ./wrk.deb; echo Size: $(stat -c %s wrk.deb)) > Packages
        echo SHA256: $(sha256sum < wrk.deb | cut -c-64) >> Packages
        rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/srv/repo ./' > /etc/apt/sources.list
    """)
    options = QUICK | {"url": LOAD["benchmark_url"]}
    assert client.switch("http_benchmark", **options)["tool"] == "h2load"
    assert "package wrk" in client.refusal("http_benchmark", tool="wrk", **options)
    assert client.switch("http_benchmark", "--check", tool="wrk", install=True, **options)["installed"] == "wrk"
    assert not client.exists("/usr/bin/wrk")
    result = client.switch("http_benchmark", tool="wrk", install=True, **options)
    assert (result["changed"], result["tool"], result["requests_per_second"] > 0) == (True, "wrk", True)
