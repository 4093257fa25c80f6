"""The probe and the user's command, against a small server on loopback, and the timetable of slices."""

import contextlib
import http.server
import json
import os
import select
import socket
import threading
from types import SimpleNamespace
from unittest.mock import ANY

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._measure.load import command, http2, session, sockets
from plugins.module_utils._measure.load.answer import scan
from plugins.module_utils._measure.load.benchmark import benchmark
from plugins.module_utils._measure.load.options import OPTIONS
from plugins.module_utils._measure.load.probe import Probe
from plugins.module_utils._measure.load.run import NO_ERRORS, InvalidRun, Spent, Tally, Window
from plugins.module_utils._measure.load.session import Session
from plugins.module_utils._measure.load.settings import load_of

DEFAULTS = {name: option.default for name, option in OPTIONS.items()}
DEFAULTS |= {"duration": 1, "warmup": 0, "startup_timeout": 0}
REPORT = """echo '{"requests": 50, "seconds": 0.5, "latency_ms": {"p99": 9}}' > "$HOTPATH_RESULT" """
HUFFMAN = ["00000", "00001", "00010", "011001", "011010", "011011", "011100", "011101", "011110", "011111"]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.server.paths.append(self.path)
        count = self.server.paths.count(self.path)
        body = b"hidden" if self.path == "/spoils" and count > 9 else b"price" + b"!" * (count % 3)
        self.send_response(200)
        if self.path == "/announces":
            self.send_header("Connection", "close")
        if self.path != "/ends-at-close":
            self.send_header("Content-Length", str(len(body) + (self.path == "/breaks-off")))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection |= self.path in ("/ends-at-close", "/silent", "/breaks-off")
        self.close_connection |= self.path == "/once" and count == 4

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.paths, made.url = [], f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


@pytest.fixture
def call(host, monkeypatch):
    # The limit of open files is the test run's own.
    monkeypatch.setattr("resource.setrlimit", lambda *_: None)
    return lambda **options: benchmark(host, DEFAULTS | options, False)


def probed(**options):
    probe = Probe(load_of(DEFAULTS | options))
    probe.await_success(0)
    probe.sample(None)
    return probe


def test_each_request_of_the_mix_is_sampled_and_shown_without_its_query(server):
    probe = probed(url=server.url, requests=[{"path": "/a?hidden", "weight": 99}, {"path": "/b"}], expect="price")
    sizes = {"statuses": [200], "least_bytes": 5, "most_bytes": 7, "content": ANY}
    assert probe.answers() == [{"request": "GET /a"} | sizes, {"request": "GET /b"} | sizes]
    assert probe.answers()[0]["content"].partition("=")[0] == "line-1?", "only its words stay the same"
    assert min(server.paths.count("/a?hidden"), server.paths.count("/b")) >= 8


@pytest.mark.parametrize(
    ("path", "keepalive", "closes", "hangs_up"),
    [
        ("/", True, False, False),
        ("/once", True, False, False),
        ("/announces", True, True, False),
        ("/ends-at-close", True, True, True),
        ("/silent", True, False, True),
        ("/", False, False, True),
    ],
)
def test_the_probe_learns_how_the_server_closes_connections(server, path, keepalive, closes, hangs_up):
    habits = probed(url=server.url + path, keepalive=keepalive).habits()
    assert (habits.closes, habits.hangs_up) == (closes, hangs_up)


def test_half_an_answer_is_none(server):
    with pytest.raises(InvalidRun, match="cut short"):
        probed(url=f"{server.url}/breaks-off")


def test_an_answer_that_spoils_under_load_is_named_without_its_body(server, call):
    with pytest.raises(InvalidRun, match=r"GET /spoils.*expect.*200.* 6 bytes") as error:
        call(url=f"{server.url}/spoils", expect="price", command=f"sleep 1; {REPORT}")
    assert "hidden" not in str(error.value)


def test_a_frozen_service_is_seen_beside_the_load():
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        probe = Probe(load_of(DEFAULTS | {"url": f"http://127.0.0.1:{frozen.getsockname()[1]}/", "timeout": 1}))
        with probe.watching():
            silent, dummy = frozen.accept()
        silent.close()
    assert probe.errors["timeout"] >= 1


def test_the_kernel_says_what_a_connection_has_received_and_not_read():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        accepted, dummy = server.accept()
        accepted.sendall(b"12345")
        client.recv(2)
        found = sockets.connections(sockets.inodes_of(os.getpid()))[os.fstat(client.fileno()).st_ino]
        accepted.close()
    assert (found.received_bytes, found.unread_bytes, found.silent_seconds < 60) == (5, 3, True)


def test_a_server_of_http1_is_refused_for_http2(server):
    with pytest.raises((Refusal, InvalidRun), match="HTTP/2"):
        probed(url=server.url, http_version=2)


@given(st.lists(st.text("abé", max_size=4).map(str.encode)), st.text("abé", max_size=4))
def test_the_expected_text_is_found_across_chunks(chunks, text):
    assert scan(chunks, text)[:2] == (len(b"".join(chunks)), text.encode() in b"".join(chunks))


@given(
    st.integers(100, 599),
    st.sampled_from([b"", b"\x20", b"\x3f\xe1\x1f"]),
    st.sampled_from([b"\x48", b"\x08", b"\x18", b"\x4e", b"\x00\x07:status", b"\x40\x85\xb8\x84\x8d\x36\xa3"]),
    st.booleans(),
    st.binary(max_size=5),
)
def test_a_status_is_read_in_each_of_hpacks_spellings(status, resize, name, packed, rest):
    bits = "".join(HUFFMAN[int(digit)] for digit in str(status))
    size = (len(bits) + 7) // 8
    value = bytes([0x80 | size]) + int(bits.ljust(8 * size, "1"), 2).to_bytes(size) if packed else b"\3%d" % status
    assert http2.status_of(resize + name + value + rest) == status
    assert http2.status_of(resize + b"\x88" + rest) == 200


@given(st.binary(max_size=12))
def test_any_header_block_gives_a_number_or_a_failed_connection(block):
    with contextlib.suppress(ConnectionAbortedError):
        assert isinstance(http2.status_of(block), int)


def test_a_command_gets_the_settings_and_needs_no_url(call, tmp_path):
    seen = 'echo "$HOTPATH_DURATION|$HOTPATH_RATE|$HOTPATH_URL|$HOTPATH_CONNECTIONS|$HOTPATH_KEEPALIVE"'
    result = call(command=f"{seen} >> {tmp_path}/seen; {REPORT} # hidden", warmup=3, runs=2, rate=99.5)
    assert (tmp_path / "seen").read_text().split() == ["3|99.5||64|true", "1|99.5||64|true", "1|99.5||64|true"]
    assert (result["tool"], result["answers"], result["load"]["url"]) == ("command", [], "")
    assert (result["requests_per_second"], result["seconds"], len(result["runs"])) == (100, 1, 2)
    assert "hidden" not in json.dumps(result)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("echo 'Get http://a/b?hidden failed' >&2; exit 3", "status 3"),
        ("no-such-program", "status 127"),
        ("true", "HOTPATH_RESULT"),
        ('head -c 2000000 /dev/zero > "$HOTPATH_RESULT"', "1048576"),
    ],
)
def test_a_failed_command_is_explained(call, text, cause):
    with pytest.raises(InvalidRun, match=cause) as error:
        call(command=text)
    assert "hidden" not in str(error.value)


def test_a_command_that_overruns_is_killed_with_its_children(call, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "GRACE_SECONDS", 0)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with pytest.raises(InvalidRun, match="HOTPATH_DURATION"):
            call(command=f"(echo up; exec sleep 600) > {pipe} & wait", timeout=1)
        assert os.read(reader.fileno(), 9) == b"up\n"
        # The pipe ends when its last writer does.
        assert select.select([reader], [], [], 30)[0]


def test_a_command_cannot_be_sliced(call):
    with pytest.raises(Refusal, match=r"slices.*command"):
        call(command="true", slices={"start_at": 1, "period": 1, "settle": 0, "seconds": 0.5, "count": 1})


def sliced(host, monkeypatch, outcomes, **options):
    """Slices of a tool that is late, overruns, answers and fails as told, by a clock that stands still."""
    monkeypatch.setattr(session, "wait_until", lambda _: None)
    monkeypatch.setattr(session, "time", SimpleNamespace(time=lambda: 100))
    load, events = load_of(DEFAULTS | {"command": "unused"} | options), []

    def send(window):
        late, overrun, requests, bad = outcomes[round(window.begin - 100)]
        latency = {1000: requests}
        tally = Tally(window.count_from, 0.25, requests, latency, requests + bad, NO_ERRORS | {"status": bad})
        events.append("sent")
        return Spent(window.begin + late, window.end + overrun, 0.1, 0.2), lambda: events.append("read") or tally

    probe = Probe(load)
    monkeypatch.setattr(probe, "glance", lambda *_: SimpleNamespace(join=lambda _: None))
    windows = [Window(100 + index, 0.25, 0.25, exact=True) for index in range(len(outcomes))]
    return Session(host, load, probe, send).slices(windows), events


def test_slices_that_miss_their_time_are_null_and_left_out_of_the_sums(host, monkeypatch):
    outcomes = [(0.03, 0, 7, 0), (0, 0, 100, 0), (0.03, 0.06, 7, 0), (0.03, 0, 0, 0), (0.01, 0.01, 200, 0)]
    result, events = sliced(host, monkeypatch, outcomes)
    assert [one and one["requests"] for one in result["slices"]] == [None, 100, None, None, 200]
    assert (result["requests_per_second"], result["seconds"], result["started_at"]) == (600, 0.5, 101.25)
    assert result["slices"][1]["tool_cpu_seconds"] == 0.15
    assert events == ["sent"] * 5 + ["read"] * 5


@pytest.mark.parametrize("overrun", [0, 0.1])
def test_a_stall_of_the_service_is_not_left_out_like_a_late_slice(host, monkeypatch, overrun):
    result, dummy = sliced(host, monkeypatch, [(0, 0, 100, 0), (0, overrun, 7, 0)])
    assert [one["requests"] for one in result["slices"]] == [100, 7]
    with pytest.raises(InvalidRun, match="whole slice"):
        sliced(host, monkeypatch, [(0, 0, 100, 0)] * 9 + [(0, overrun, 0, 0)])


def test_the_budget_is_over_all_slices_and_null_ones_count_against_it(host, monkeypatch):
    outcomes = [(0, 0, 98, 0), (0.03, 0, 0, 2)]
    assert sliced(host, monkeypatch, outcomes, max_error_percent=2)[0]["runs"][0]["errors"]["status"] == 2
    with pytest.raises(InvalidRun, match="2%"):
        sliced(host, monkeypatch, outcomes, max_error_percent=1)
    with pytest.raises(InvalidRun, match="clock"):
        sliced(host, monkeypatch, [(0.03, 0, 7, 0)])
