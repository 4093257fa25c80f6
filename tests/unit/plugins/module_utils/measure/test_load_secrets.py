"""Where a secret header may go. The servers are on loopback, under a name that does not say so."""

import contextlib
import http.server
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._measure.load import tools
from plugins.module_utils._measure.load.benchmark import benchmark
from plugins.module_utils._measure.load.options import OPTIONS
from plugins.module_utils._measure.load.run import InvalidRun
from plugins.module_utils._measure.load.settings import load_of
from tests.support.certificates import self_signed

DEFAULTS = {name: option.default for name, option in OPTIONS.items()}
DEFAULTS |= {"duration": 1, "warmup": 0, "startup_timeout": 0}
REPORT = """echo '{"requests": 50, "seconds": 0.5, "latency_ms": {"p99": 9}}' > "$HOTPATH_RESULT" """
SECRET = {"Authorization": "Bearer hidden"}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(self.headers["Authorization"])
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Gives the URL of api.test, and the tokens that arrive there."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    with contextlib.ExitStack() as stack:

        def start(certified=None, trusted=False):
            server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.seen = []
            if certified:
                server.socket = self_signed(tmp_path / "pem", certified).wrap_socket(server.socket, server_side=True)
            if trusted:
                monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "pem"))
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return f"http{'s' * bool(certified)}://api.test:{server.server_port}/", server.seen

        yield start


@pytest.fixture
def call(host, monkeypatch):
    monkeypatch.setattr("resource.setrlimit", lambda *_: None)
    return lambda **options: benchmark(host, DEFAULTS | {"command": REPORT} | options, False)


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({}, "plain HTTP"),
        ({"certified": "api.test"}, "self.signed"),
        ({"certified": "b.test", "trusted": True}, "mismatch"),
    ],
)
@pytest.mark.parametrize(
    "options", [{"headers": SECRET}, {"requests": [{"path": "/"}, {"path": "/", "headers": SECRET}]}]
)
def test_a_secret_header_goes_to_no_unverified_server_until_that_is_accepted(serve, call, server, cause, options):
    url, seen = serve(**server)
    with pytest.raises(Refusal, match=f"Authorization.*{cause}") as refusal:
        call(url=url, **options)
    assert (refusal.value.risk, seen, "hidden" in str(refusal.value)) == ("unverified_server", [], False)
    call(url=url, accept=["Unverified_Server"], **options)
    assert "Bearer hidden" in seen


def test_the_probe_checks_the_certificate_over_http2_too(serve, call):
    with pytest.raises(Refusal) as refusal:
        call(url=serve("api.test")[0], headers=SECRET, http_version=2)
    assert refusal.value.risk == "unverified_server"


@pytest.mark.parametrize(
    ("name", "headers"), [("api.test", {}), ("api.test", {"Host": "a"}), ("shop.test", {"Host": "shop.test:443"})]
)
def test_a_trusted_certificate_may_name_the_urls_host_or_that_of_the_host_header(serve, call, name, headers):
    url, seen = serve(name, trusted=True)
    call(url=url, headers=SECRET | headers)
    assert set(seen) == {"Bearer hidden"}


@pytest.mark.parametrize("certified", [None, "api.test"])
def test_loopback_and_ordinary_headers_need_no_certificate(serve, call, certified):
    url, dummy = serve(certified)
    assert call(url=url, headers={"Accept": "*/*", "host": "shop", "Cache-Control": "no-cache"})["runs"]
    for name in ("127.0.0.1", "LocalHost", "[::1]"):
        assert call(url=url.replace("api.test", name), headers=SECRET)["runs"]


@given(
    st.from_regex(r"(localhost|127\.0\.0\.1)\.[a-z]{1,5}|[a-z]{1,5}localhost", fullmatch=True)
    | st.ip_addresses(network="128.0.0.0/1")
)
def test_nothing_else_passes_for_loopback(name):
    with pytest.raises(Refusal, match="Authorization") as refusal:
        load_of(DEFAULTS | {"url": f"http://{name}/", "headers": SECRET})
    assert refusal.value.risk == "unverified_server"


def test_h2load_gets_no_secret_header_as_an_argument_until_that_is_accepted():
    options = DEFAULTS | {"url": "http://127.0.0.1/", "headers": SECRET}
    assert tools.able("auto", load_of(options)) == ["wrk"]
    with pytest.raises(Refusal, match="Authorization") as refusal:
        tools.able("auto", load_of(options | {"http_version": 2}))
    assert refusal.value.risk == "visible_headers"
    assert tools.able("auto", load_of(options | {"http_version": 2, "accept": ["visible_headers"]})) == ["h2load"]


@pytest.mark.parametrize(
    "text", ["set -x; test hidden = 1", "hidden-token", "echo $HOTPATH_URL | cut -d= -f2 >&2; false"]
)
def test_what_a_failed_command_printed_is_not_repeated_but_can_be_kept(serve, call, tmp_path, monkeypatch, text):
    url = f"{serve()[0]}?key=hidden"
    with pytest.raises(InvalidRun) as error:
        call(url=url, command=text)
    assert "hidden" not in str(error.value)
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InvalidRun):
        call(url=url, command=f"{str(error.value).split('`')[1]}\n{text}")
    kept = tmp_path / "load.log"
    assert ("hidden" in kept.read_text(), kept.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(("accept", "checks"), [([], "true"), (["unverified_server"], "false")])
def test_a_command_is_told_whether_to_check_certificates(call, accept, checks):
    assert call(command=f'test "$HOTPATH_CHECK_CERTIFICATES" = {checks} && {REPORT}', accept=accept)["runs"]
