"""A service that hashes for each request, and counts its requests in Prometheus' text format.

Its settings let a step have a known effect. It takes them from /etc/app.d, and from three sysctls that nothing else
here uses, so that a host can also flip them by itself.
"""

import asyncio
import bisect
import hashlib
import random
import time
from collections import Counter
from pathlib import Path

ROUNDS = {"/small": 900, "/medium": 1800, "/large": 4500}
BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)
STARTED = time.time()
settings: dict[str, float] = {}
requests: Counter[tuple[str, int]] = Counter()
latencies: Counter[int] = Counter()
hashing = {"seconds": 0.0}


def read_settings() -> None:
    def sysctl(name: str) -> int:
        return int(Path("/proc/sys/net/ipv4", name).read_text())

    # The share of the hashing that is done, that of the requests that fail, and a wait in seconds.
    found = {
        "work": sysctl("tcp_keepalive_time") / 7200,
        "failing": (sysctl("tcp_keepalive_probes") - 9) / 100,
        "wait": (sysctl("tcp_keepalive_intvl") - 75) / 1000,
    }
    for line in (line for file in Path("/etc/app.d").glob("*.conf") for line in file.read_text().split()):
        name, value = line.split("=")
        found[name] = float(value)
    settings.update(found)
    asyncio.get_running_loop().call_later(0.2, read_settings)


def metrics() -> str:
    lines = ["# TYPE http_requests_total counter"]
    lines += [f'http_requests_total{{path="{path}",code="{code}"}} {count}' for (path, code), count in requests.items()]
    lines.append("# TYPE http_request_duration_seconds histogram")
    for place, bound in enumerate((*BOUNDS, "+Inf")):
        count = sum(latencies[earlier] for earlier in range(place + 1))
        lines.append(f'http_request_duration_seconds_bucket{{le="{bound}"}} {count}')
    lines.append(f"http_request_duration_seconds_count {latencies.total()}")
    lines += [f"app_hashing_cpu_seconds_total {hashing['seconds']}", f"process_start_time_seconds {STARTED}"]
    return "\n".join(lines) + "\n"


async def answer(path: str) -> tuple[int, str]:
    if path == "/metrics":
        return 200, metrics()
    if path != "/health" and random.random() < settings["failing"]:
        return 500, "no database\n"
    if path not in ROUNDS:
        return 200, "well\n"
    if settings["wait"] > 0:
        await asyncio.sleep(settings["wait"])
    began = time.thread_time()
    digest = hashlib.pbkdf2_hmac("sha256", b"text", b"salt", round(ROUNDS[path] * settings["work"]))
    hashing["seconds"] += time.thread_time() - began
    return 200, digest.hex()


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().partition("?")[0]
            began = time.monotonic()
            code, body = await answer(path)
            head = f"HTTP/1.1 {code} -\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}"
            writer.write(f"{head}\r\n\r\n{body}".encode())
            requests[path, code] += 1
            latencies[bisect.bisect_left(BOUNDS, time.monotonic() - began)] += 1
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main() -> None:
    read_settings()
    await (await asyncio.start_server(serve, "127.0.0.1", 8000)).serve_forever()


asyncio.run(main())
