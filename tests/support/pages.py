"""A small HTTP server on loopback."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def serving(answer):
    """`answer` gets the request's handler, and gives the status, the body and any headers. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *headers = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body.encode()), **dict(*headers)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
