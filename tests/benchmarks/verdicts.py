"""How often tune is wrong, in seeded simulations. It fails if a figure misses its target."""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor

from tests.support.simulation import NOISES, Announced, share_kept, steady, tunings

SPREADS = (0.03, 0.08, 0.15, 0.25)
# By noise, a true gain that is often missed, so that only lucky samples choose it.
BARELY_FOUND = {0.03: 3, 0.08: 10, 0.15: 20, 0.25: 35}
# Gains that are nearly always missed, each with its noise.
FLUKY = ((3, 0.08), (10, 0.15), (10, 0.25))
TUNINGS, KEPT = 1000, 1000


def announcing(noise, spread, gain):
    kept = (one for one in tunings(noise, spread, 100 * KEPT, gain, steps=("seccomp",)) if one.kept("api"))
    told = Announced.of(itertools.islice(kept, KEPT), gain)
    cells = [f"{told.bias:+.2f} ± {told.error:.2f} at +{gain}%", f"{told.coverage:.1%}"]
    return cells, abs(told.bias) < max(1, gain / 10) and told.coverage >= 0.93


def row(noise, spread):
    flukes = share_kept(tunings(noise, spread, TUNINGS))
    harmful = share_kept(tunings(noise, spread, TUNINGS, gain=60, tail=1.5, steps=("seccomp",)))
    announced, is_true = announcing(noise, spread, BARELY_FOUND[spread])
    found = share_kept(tunings(noise, spread, TUNINGS, gain=10), "seccomp")
    holds = max(flukes, harmful) <= 0.05 and is_true and (found >= 0.95 or spread > SPREADS[0])
    return [noise.__name__, f"{spread:.0%}", f"{flukes:.1%}", f"{harmful:.1%}", *announced, f"{found:.1%}"], holds


def fluky_row(gain, spread):
    announced, is_true = announcing(steady, spread, gain)
    return ["steady", f"{spread:.0%}", "", "", *announced, ""], is_true


def main():
    print("| Noise | Size | Worthless kept | Worse tail kept | Bias, points | Interval holds | +10% found |")
    cases, missed = list(itertools.product(NOISES, SPREADS)), False
    with ProcessPoolExecutor() as pool:
        rows = pool.map(row, *zip(*cases, strict=True)), pool.map(fluky_row, *zip(*FLUKY, strict=True))
        for cells, holds in itertools.chain(*rows):
            print(f"| {' | '.join(cells)} |{'' if holds else ' MISSED'}", flush=True)
            missed |= not holds
    sys.exit(missed)


if __name__ == "__main__":
    main()
