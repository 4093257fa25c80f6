"""An nginx whose log is the evidence, and a Python server that closes connections in every way."""

import json
from dataclasses import dataclass

import pytest

NGINX = """
daemon off; pid /run/loaded/pid; events {}
http {
    log_format seen escape=json '[$msec, "$request_method $request_uri", "$server_protocol", $status, $connection, '
        '"$http_token", "$content_length"]';
    access_log /run/loaded/seen seen;
    split_clients $request_id $unlucky { 5% 1; * 0; }
    server {
        listen 127.0.0.1:8400; listen 127.0.0.1:8401 ssl;
        ssl_certificate /run/loaded/cert; ssl_certificate_key /run/loaded/key;
        location / { return 200 "a price"; }
        location /flaky { if ($unlucky) { return 500; } return 200; }
    }
    server {
        listen 127.0.0.1:8402; listen 127.0.0.1:8403 ssl; http2 on;
        ssl_certificate /run/loaded/cert; ssl_certificate_key /run/loaded/key;
        location / { return 200 "a price"; }
        location /orders { proxy_pass http://127.0.0.1:8404; }
    }
    server { listen 127.0.0.1:8406; keepalive_requests 10000000; return 200 "a price"; }
    server { listen 127.0.0.1:8404; access_log off; return 201 "made"; }
}
"""
CLOSER = """
import contextlib, http.server, itertools, threading, time

numbers, hanging = itertools.count(), itertools.count()

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_GET(self):
        number = next(numbers)
        if self.path == "/drops" and number % 10 == 0 and getattr(self, "used", False):
            self.close_connection = True
            return
        if self.path == "/drops-rarely" and number % 125 == 0 and getattr(self, "used", False):
            self.close_connection = True
            return
        # The probe's connections are slower, and are spared.
        self.count = getattr(self, "count", 0) + 1
        if self.path == "/hangs-half" and self.count == 30 and next(hanging) % 2:
            time.sleep(60)
        if self.path.startswith("/stalls-at/") and 0 < time.time() - float(self.path[11:]) < 0.5:
            time.sleep(max(float(self.path[11:]) + 0.5 - time.time(), 0))
        if self.path == "/pauses":
            time.sleep(0.4 if self.count % 400 == 0 else 0.002)
        self.used = True
        if self.path == "/slow":
            time.sleep(0.1)
        if self.path == "/stalls" and time.time() % 2 < 0.5:
            time.sleep(0.5 - time.time() % 2 % 0.5)
        self.send_response(200)
        if self.path == "/announces":
            self.send_header("Connection", "close")
        if self.path != "/ends-at-close":
            self.send_header("Content-Length", "5")
        self.end_headers()
        self.wfile.write(b"hello")
        self.close_connection |= self.path in ("/ends-at-close", "/silent")
        self.close_connection |= self.path == "/now-and-then" and number % 300 == 0

    def log_message(self, *_):
        pass

class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        pass

class OneAtATime(http.server.HTTPServer):
    # As gunicorn's workers do, it takes one request on a connection, and waits until the client has closed it.
    request_queue_size, handle_error = 128, Server.handle_error

    def shutdown_request(self, request):
        with contextlib.suppress(OSError), request:
            request.recv(1)

threading.Thread(target=OneAtATime(("127.0.0.1", 8407), Handler).serve_forever, daemon=True).start()
Server(("127.0.0.1", 8405), Handler).serve_forever()
"""


@dataclass(frozen=True)
class Line:
    time: float
    request: str
    protocol: str
    status: int
    connection: int
    token: str
    length: str


@pytest.fixture(scope="session")
def servers(api):
    api.write("/run/loaded/nginx.conf", NGINX)
    api.write("/run/loaded/closer.py", CLOSER)
    api.sh("""
        cd /run/loaded; openssl req -x509 -newkey ed25519 -nodes -subj /CN=lab -keyout key -out cert 2>/dev/null
        systemd-run --collect --unit loaded nginx -c /run/loaded/nginx.conf
        systemd-run --collect --unit closer python3 /run/loaded/closer.py
        for port in 8400 8405; do curl -sf --retry 30 --retry-connrefused --retry-delay 1 127.0.0.1:$port; done
    """)
    yield
    api.sh("systemctl stop loaded closer; rm -r /run/loaded")


@pytest.fixture
def log(api, servers):
    """Call it for what nginx has answered during the test."""
    api.sh(": > /run/loaded/seen")
    return lambda: [Line(*json.loads(line)) for line in api.sh("cat /run/loaded/seen").splitlines()]


@pytest.fixture
def send(api, servers):
    def call(url, *flags, **options):
        quick = {"duration": 1, "warmup": 0, "startup_timeout": 0, "connections": 4, "threads": 2}
        return api.module("http_benchmark", *flags, url=url, **quick | options)

    return call


@pytest.fixture
def measure(send):
    def call(*arguments, **options):
        result = send(*arguments, **options)
        assert not result["failed"], result["printed"][-2000:]
        return result

    return call
