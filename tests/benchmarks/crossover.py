"""How often a tuning under live traffic is wrong, in seeded simulations. It fails if a figure misses its target."""

import sys
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from tests.support.live_fleet import Effect, bias_of, many, share_kept

TUNINGS = int(sys.argv[1]) if sys.argv[1:] else 200
FIVE_MINUTES = {"hotpath_live_seconds": 300}
# With the factor by which even a worthless step raises its host's traffic, as one that only answers sooner would.
FLEETS = {
    "Four hosts, five minutes": ({"variables": FIVE_MINUTES}, 1),
    "The balancer favours the faster host": ({"variables": FIVE_MINUTES, "favour": 1}, 1.2),
    "The same, and the traffic hardly wanders": ({"favour": 1, "rate_spread": 0.02}, 1.2),
    "A job recurs on one host, and hosts stall": ({"recurring": 0.15, "stalls": 0.05}, 1),
    "Two hosts": ({"count": 2}, 1),
    "Ten hosts, five minutes": ({"variables": FIVE_MINUTES, "count": 10}, 1),
    "A step that restarts": ({"steps": "seccomp", "favour": 1}, 1.2),
}


def row(title):
    fleet, share = FLEETS[title]
    flukes = max(share_kept(many(TUNINGS, Effect(share=one), **fleet)) for one in dict.fromkeys((1, share)))
    paying = list(many(TUNINGS, Effect(cpu=0.95), **fleet))
    found, (bias, error, holds) = share_kept(paying), bias_of(paying, 5)
    gains = [one.total_of("web1").gain_percent for one in paying if one.kept("web1")]
    margin = median((gain.high - gain.low) / 2 for gain in gains)
    cells = [title, f"{flukes:.1%}", f"{found:.1%}", f"{bias:+.2f} ± {error:.2f}", f"±{margin:.1f}", f"{holds:.1%}"]
    return cells, flukes <= 0.05 and found >= 0.8 and abs(bias) < 1 and (margin <= 2 or "five minutes" not in title)


def main():
    print("| Fleet | Worthless kept | 5% kept | Bias, points | Interval, points | It holds the saving |")
    missed = False
    with ProcessPoolExecutor() as pool:
        for cells, holds in pool.map(row, FLEETS):
            print(f"| {' | '.join(cells)} |{'' if holds else ' MISSED'}", flush=True)
            missed |= not holds
    sys.exit(missed)


if __name__ == "__main__":
    main()
