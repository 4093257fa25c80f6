"""Tunings under the lab's live traffic, beside one under a synthetic load. It fails if a figure misses its target."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from tests.lab import hosts, live
from tests.lab.system import NAME
from tests.support.real_host import RealHost, play, succeeds
from tests.support.real_live import (
    DRAINING,
    SOURCES,
    WORTHLESS,
    cpu_seconds,
    events,
    hashing_share,
    saving,
    start,
    until,
    usual_hashing_share,
    verdicts,
)

RUNS = int(sys.argv[1]) if sys.argv[1:] else 2
SECONDS, SAVING = 300, 5
HAPROXY = f"curl -s -d 'b=api&s=web1&action={{}}' {DRAINING['haproxy_stats_url']}"


def beside_the_service():
    """By host, all CPU seconds but those of nginx and the service. Read from outside, which costs the hosts nothing."""

    def used(group):
        return int((group / "cpu.stat").read_text().split()[1]) / 1e6

    (lab,) = (path for path in (Path("/sys/fs/cgroup", top, NAME) for top in ("", "unified")) if path.exists())
    groups = (lab / name / "payload" for name in live.SERVERS)
    return [used(one) - sum(used(one / f"system.slice/{unit}.service") for unit in ("api", "app")) for one in groups]


def shown(verdict):
    gain = verdict["gain_percent"] or dict.fromkeys(("estimate", "low", "high"), float("nan"))
    return f"{gain['estimate']:+.1f}% ± {(gain['high'] - gain['low']) / 2:.1f}, {verdict['verdict']}"


def under_live_traffic(folder, share):
    """The total's gain with the true one, or None; whether the worthless step was kept; and our share of a core."""
    tuning = start(folder, hotpath_steps=[WORTHLESS, saving(share)], hotpath_live_seconds=SECONDS, **SOURCES["page"])
    until(lambda: len(events(folder, "prepared", "total")) == len(live.SERVERS) or tuning.poll() is not None, 1500)
    spent, began, before = cpu_seconds(), time.monotonic(), beside_the_service()
    until(lambda: any(one["ending"] for one in events(folder, "crossed", "total")) or tuning.poll() is not None, 600)
    own = max(now - then for now, then in zip(beside_the_service(), before, strict=True)) / (time.monotonic() - began)
    # The mix wanders, so the true saving is that of this very time, in which half of the hosts had the step.
    saved = share * hashing_share(spent) / (1 - share / 2)
    truth = 100 * saved / (1 + saved / 2)
    assert not tuning.wait(), (folder / "output").read_text()[-3000:]
    found = verdicts(folder)
    for name, verdict in found.items():
        crossed = [one["at"] for one in events(folder, "prepared", name)[-1:] + events(folder, "crossed", name)[-1:]]
        print(f"  {name}: {shown(verdict)}, after {crossed[1] - crossed[0]:.0f} s", flush=True)
    for one in map(RealHost, live.SERVERS):
        one.put_back()
    print(f"  By the service's own clock, the total saved {truth:.1f}%.", flush=True)
    gain = found.get("total", {}).get("gain_percent")
    return gain and gain | {"truth": truth}, found["worthless"]["chosen"], own


def under_a_synthetic_load(folder, step):
    """On one drained server, while the others keep their traffic."""
    load = {"benchmark_url": "http://web1:8080/medium", "benchmark_clients": "balancer", "benchmark_connections": 8}
    given = {"hotpath_objective": "cpu", "hotpath_alternate_seconds": SECONDS, "hotpath_keep": "none", **load}
    RealHost("balancer").sh(HAPROXY.format("maint"))
    succeeds(play(["web1"], "tune", "-i", "balancer,", cwd=folder, hotpath_steps=[step], **given))
    return verdicts(folder)["saves"]


def main():
    with hosts.cleaned_up(), tempfile.TemporaryDirectory() as folder:
        hosts.up("live")
        share, runs = SAVING / 100 / usual_hashing_share(30), []
        for number in range(RUNS):
            print(
                f"Run {number + 1}: a worthless step, and one that saves about {SAVING}% of the hosts' CPU time",
                flush=True,
            )
            Path(folder, str(number)).mkdir()
            runs.append(under_live_traffic(Path(folder, str(number)), share))
        gains, flukes, own = zip(*runs, strict=True)
        gains, clients = list(filter(None, gains)), live.clients()
        margin, bias = (
            max((one["high"] - one["low"]) / 2 for one in gains),
            fmean(one["estimate"] - one["truth"] for one in gains),
        )
        print(f"The saving was kept {len(gains)} times of {RUNS}, and the worthless step {sum(flukes)} times.")
        print(f"Widest interval of a total: ±{margin:.1f}. Bias: {bias:+.1f} points.")
        print(
            f"Lost: {clients['lost']} of {clients['sent']:,} requests. Our own CPU use: {max(own):.2%} of a core.",
            flush=True,
        )
        synthetic = under_a_synthetic_load(Path(folder), saving(share))
        print(f"The same step under a synthetic load, in {SECONDS} s: {shown(synthetic)}")
    holds = len(gains) >= 0.8 * RUNS and sum(flukes) <= 0.05 * RUNS and margin <= 2 and abs(bias) < 1
    sys.exit(not (holds and not clients["lost"] and max(own) < 0.01))


if __name__ == "__main__":
    main()
