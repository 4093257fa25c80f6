"""The health check, against servers of the test's own."""

import contextlib
import math
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from plugins.module_utils._core import health
from tests.support.certificates import self_signed

PAGE = "/health?token=secret"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answers, asked = self.server.answers, self.server.asked
        answer = answers[min(len(asked), len(answers) - 1)]
        asked.append(self.path + self.headers.get("Authorization", ""))
        self.wfile.write(f"HTTP/1.0 {answer}\r\nContent-Length: 0\r\n\r\n".encode() if answer else b"")


@pytest.fixture
def serve(monkeypatch):
    """Gives the URL of a server that repeats its last answer, and the paths that it is asked for."""
    monkeypatch.setattr(health, "_PAUSE_SECONDS", 0)
    with contextlib.ExitStack() as stack:

        def start(*answers, context=None):
            server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
            server.answers, server.asked = answers, []
            if context:
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}{PAGE}", server.asked

        yield start


@pytest.fixture
def own_certificate(tmp_path):
    return self_signed(tmp_path / "api.pem", "api")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("503", "Status code was 503"),
        ("204", "Status code was 204"),
        ("302\r\nLocation: /maintenance?token=secret", "302, a redirect to another page"),
        ("302\r\nLocation: http://[", "not valid"),
        ("", "No answer"),
        ("nonsense", "No answer"),
        (f"GET {PAGE}", "No answer"),
    ],
)
def test_only_200_is_healthy_and_no_message_holds_the_token(serve, answer, cause):
    url, asked = serve(answer, "200")
    fault = health.fault(url, True)
    assert (cause in fault, "secret" in fault, asked) == (True, False, [PAGE])
    assert health.fault(url, True) is None


def test_a_closed_port_and_a_bad_url_are_faults_without_the_token():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}{PAGE}"
        refused, bad = health.fault(url, True), health.fault(f"{url} more", True)
    assert (refused.startswith("No answer"), "secret" in refused, bad) == (True, False, "The URL is not valid")


def test_a_redirect_to_the_same_page_is_followed_but_not_for_ever(serve, own_certificate):
    secure, dummy = serve("301\r\nLocation: /health/", "200", context=own_certificate)
    assert health.fault(serve(f"308\r\nLocation: {secure}")[0], False) is None
    url, asked = serve(f"302\r\nLocation: {PAGE}")
    assert ("302" in health.fault(url, True), len(asked)) == (True, 3)


def test_a_services_own_certificate_needs_the_variable_that_the_message_names(serve, own_certificate):
    url, dummy = serve("200", context=own_certificate)
    assert "hotpath_health_validate_certs=false" in health.fault(url, True)
    assert health.fault(url, False) is None


@pytest.mark.parametrize(("retries", "seconds", "attempts"), [(9, math.inf, 3), (1, math.inf, 2), (9, 1, 1)])
def test_it_asks_again_until_it_is_healthy_or_retries_or_time_run_out(serve, retries, seconds, attempts):
    url, asked = serve("503", "503", "200")
    assert (health.fault(url, True, retries, seconds) is None, len(asked)) == (attempts == 3, attempts)


def test_a_proxy_does_not_answer_for_the_service(serve, monkeypatch):
    monkeypatch.setenv("http_proxy", serve("200")[0].removesuffix(PAGE))
    monkeypatch.setenv("no_proxy", "")
    assert "503" in health.fault(serve("503")[0], True)


def test_a_login_from_netrc_goes_to_no_unverified_server(serve, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    url, asked = serve("200")
    assert (health.fault(url.replace("127.0.0.1", "api.test"), True), health.fault(url, True)) == (None, None)
    assert ["Basic" in one for one in asked] == [False, True]
