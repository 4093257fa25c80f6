"""Requests at random moments, over connections that are kept. Their rate and their mix wander."""

import asyncio
import json
import math
import random
import time
from pathlib import Path

RATE = 500
MOST_AT_ONCE = 200
MIX = {"/small": 5, "/medium": 4, "/large": 1}
# The standard deviations of the logarithms, and the seconds in which they forget their level.
RATE_SPREAD, MIX_SPREAD, MEMORY = 0.2, 0.4, 20
counts = {"sent": 0, "status": 0, "lost": 0}
idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
under_way: set[asyncio.Task[None]] = set()


async def send(path: str) -> None:
    counts["sent"] += 1
    try:
        async with asyncio.timeout(10):
            reader, writer = idle.pop(0) if idle else await asyncio.open_connection("127.0.0.1", 8000)
            writer.write(f"GET {path} HTTP/1.1\r\nHost: api\r\n\r\n".encode())
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
    except (OSError, asyncio.IncompleteReadError, IndexError):
        counts["lost"] += 1
        return
    status = int(head.split()[1])
    # Only the service itself answers 500. The other errors are those of nginx and HAProxy, which got no answer.
    counts["status" if status == 500 else "lost"] += status != 200
    if b"connection: close" in head or len(idle) > 50:
        writer.close()
    else:
        idle.append((reader, writer))


async def main() -> None:
    levels, due, saved = dict.fromkeys(["rate", *MIX], 0.0), time.monotonic(), 0.0
    while True:
        await asyncio.sleep(0.004)
        if (now := time.monotonic()) > saved + 0.5:
            kept, saved = math.exp(-0.5 / MEMORY), now
            levels = {name: kept * one + random.gauss(0, math.sqrt(1 - kept**2)) for name, one in levels.items()}
            weights = [share * math.exp(MIX_SPREAD * levels[path]) for path, share in MIX.items()]
            Path("/run/clients.new").write_text(json.dumps(counts))
            Path("/run/clients.new").replace("/run/clients.json")
        while due < now:
            due += random.expovariate(RATE * math.exp(RATE_SPREAD * levels["rate"]))
            # On a busy machine, ever more connections would keep the clients from ever catching up.
            if len(under_way) < MOST_AT_ONCE:
                under_way.add(task := asyncio.create_task(send(random.choices(list(MIX), weights)[0])))
                task.add_done_callback(under_way.discard)


asyncio.run(main())
