"""The program that takes a host's readings, against a server on loopback."""

import json
import threading
import time

from plugins.module_utils._measure.counters.fetching import Address
from plugins.module_utils._measure.counters.growth import Metrics
from plugins.module_utils._measure.counters.recorder import Recorder
from tests.support.pages import serving


def test_the_readings_do_not_wait_for_a_slow_health_url(tmp_path, monkeypatch):
    all_read, log = threading.Event(), tmp_path / "log"

    def answer(request):
        if request.path == "/health":
            return (200 if all_read.wait(10) else 504), ""
        return 200, "requests 1\n"

    with serving(answer) as address, log.open("a") as output:
        page, health = (Address(f"http://{address}/{path}", seconds=20) for path in ("metrics", "health"))
        asked = {"start_at": time.time(), "readings": [0, 0.2, 0.3], "checks": [0.1]}
        monkeypatch.setattr("sys.argv", ["recorder", json.dumps(asked)])
        monkeypatch.setattr("sys.stdout", output)
        Recorder(page, Metrics.of({"requests": "requests"}), health)()
        all_read.set()
        deadline = time.monotonic() + 10
        while "fault" not in log.read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
    *readings, check = map(json.loads, log.read_text().splitlines())
    assert ([one["growth"]["problem"] for one in readings], check) == ([""] * 3, {"fault": "", "at": 0.1})
