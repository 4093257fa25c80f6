"""How often the demo ends with an answer while another process keeps a CPU busy, and how long it takes."""

import subprocess
import sys
import time
from pathlib import Path

import yaml

RUNS = 10


def one_run():
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "tests.lab", "demo", "container"], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)
    gains = yaml.safe_load(Path("hotpath-results/decision.yml").read_text())["hotpath_decision"].get("gains")
    told = "{estimate:+}% ({low:+} to {high:+})".format(**gains[0]["gain_percent"]) if gains else "not kept"
    return f"{told} in {time.monotonic() - began:.0f} s"


def main(runs):
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as neighbour:
        try:
            for run in range(1, runs + 1):
                print(f"Run {run}: {one_run()}", flush=True)
        finally:
            neighbour.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else RUNS)
