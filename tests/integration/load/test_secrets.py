"""A marker is planted in every secret part of a load, and looked for on the console and on both hosts."""

import json

import pytest

from tests.support.real_host import ansible, succeeds

MARKER = "planted-5c1e"
# So that the search does not find itself.
PATTERN = "planted-5c1[e]"
NGINX = """
daemon off; pid /run/shop/pid; events {}
http {
    log_format seen '$server_addr $http_authorization';
    access_log /run/shop/seen seen;
    server {
        listen 8080; listen 8443 ssl; http2 on;
        ssl_certificate /run/shop/cert; ssl_certificate_key /run/shop/key;
        return 200;
    }
}
"""
WATCH = "while sleep 0.1; do ps -eww -o args | grep -e ^wrk -f $1; done"
REPORT = """echo '{"requests": 50, "seconds": 0.5, "latency_ms": {"p99": 9}}' > "$HOTPATH_RESULT" """
SECURE = "https://shop.test:8443/"


@pytest.fixture(scope="module")
def shop(api, client):
    """It runs on `client`, which has no firewall, and `api` sends the load. Gives what arrived since the last call."""
    client.write("/run/shop/nginx.conf", NGINX)
    client.sh("""
        cd /run/shop; openssl req -x509 -newkey ed25519 -nodes -subj /CN=shop.test -keyout key -out cert \\
            -addext subjectAltName=DNS:shop.test 2>/dev/null
        systemd-run --collect --unit shop nginx -c /run/shop/nginx.conf
    """)
    api.write("/run/shop/cert", client.sh("cat /run/shop/cert"))
    api.write("/run/shop/watch", WATCH + " >> /run/shop/processes")
    api.write("/run/shop/pattern", PATTERN)
    api.sh("cp -p /etc/hosts /run/shop; echo 192.0.2.2 shop.test >> /etc/hosts")
    api.sh("systemd-run --collect --unit watch sh /run/shop/watch /run/shop/pattern")
    yield lambda: set(client.sh("sort -u /run/shop/seen; : > /run/shop/seen").splitlines())
    api.sh("systemctl stop watch; cat /run/shop/hosts > /etc/hosts; rm -r /run/shop")
    client.sh("systemctl stop shop; rm -r /run/shop")


@pytest.fixture
def load(api, shop, tmp_path):
    """Runs the role. Returns how it ended, and the places that hold the marker."""
    shop()

    def run(url, trusted=True, accept=(), **options):
        api.sh(": > /run/shop/processes")
        given = {"url": f"{url}?key={MARKER}", "headers": {"Authorization": MARKER}, "duration": 1, "warmup": 0}
        given |= {"method": "POST", "body": MARKER, "connections": 2, "startup_timeout": 5, **options}
        variables = {f"benchmark_{name}": value for name, value in given.items()} | {"hotpath_accept": accept}
        play = {"hosts": "api", "gather_facts": False, "roles": ["hotpath.linux.benchmark"]}
        play["environment"] = {"SSL_CERT_FILE": "/run/shop/cert"} if trusted else {}
        (tmp_path / "site.yml").write_text(json.dumps([play]))
        (tmp_path / "vars.json").write_text(json.dumps(variables))
        done = ansible("ansible-playbook", "site.yml", "-vvv", "-e", "@vars.json", cwd=tmp_path)
        done.processes = api.sh("cat /run/shop/processes")
        places = {
            "console": done.stdout,
            "processes": done.processes,
            "journal": api.sh(f"journalctl -o export --since -5min | grep -a '{PATTERN}' || true"),
            "files": api.sh(f"grep -rhsa '{PATTERN}' /tmp /var/tmp /var/log /root || true"),
        }
        return done, [place for place, text in places.items() if MARKER in text]

    return run


@pytest.mark.parametrize(("url", "cause"), [(SECURE, "certificate fails"), ("http://shop.test:8080/", "plain HTTP")])
def test_an_unverified_server_gets_the_header_only_once_that_is_accepted(load, shop, url, cause):
    done, places = load(url, trusted=False)
    assert (shop(), places, done.returncode != 0, cause in done.stdout) == (set(), [], True, True)
    done, places = load(url, trusted=False, accept=["unverified_server"])
    succeeds(done)
    assert (shop(), places, "wrk" in done.processes) == ({f"192.0.2.2 {MARKER}"}, [], True)


def test_h2load_shows_the_header_only_once_that_is_accepted(load, shop):
    done, places = load(SECURE, http_version=2)
    assert (shop(), places, "visible_headers" in done.stdout) == (set(), [], True)
    done, places = load(SECURE, http_version=2, accept=["visible_headers"])
    succeeds(done)
    assert (shop(), places) == ({f"192.0.2.2 {MARKER}"}, ["processes"])


@pytest.mark.parametrize("tool", ["wrk", "h2load"])
def test_the_tool_goes_where_the_certificate_was_checked_though_the_name_has_moved(api, client, load, shop, tool):
    client.sh("ip address add 192.0.2.77/24 dev eth0")
    move = "sed s/192.0.2.2.shop/192.0.2.77\\ shop/ /etc/hosts > /run/shop/moved; cat /run/shop/moved > /etc/hosts"
    api.write(f"/usr/local/bin/{tool}", f'#!/bin/sh\n{move}\nexec /usr/bin/{tool} "$@"\n')
    api.sh(f"chmod +x /usr/local/bin/{tool}; cp /etc/hosts /run/shop/unmoved")
    try:
        succeeds(load(SECURE, tool=tool, accept=["visible_headers"])[0])
        assert (shop(), api.sh("getent hosts shop.test").split()[0]) == ({f"192.0.2.2 {MARKER}"}, "192.0.2.77")
    finally:
        api.sh(f"rm /usr/local/bin/{tool}; cat /run/shop/unmoved > /etc/hosts")
        client.sh("ip address delete 192.0.2.77/24 dev eth0")


@pytest.mark.parametrize(("end", "fails"), [(REPORT, False), ("false", True)])
def test_a_command_that_prints_its_secrets_leaves_them_nowhere(load, end, fails):
    done, places = load(SECURE, command=f'set -x; token={MARKER}; echo "$token $HOTPATH_URL"; sleep 1; {end}')
    assert (done.returncode != 0, places) == (fails, [])
