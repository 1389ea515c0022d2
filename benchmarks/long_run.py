"""300 short rounds in a new home: do rounds or `status` slow down, or memory and disk grow?"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from train import megabytes

ROUNDS, WINDOW = 300, 30
SPARRING = [sys.executable, "-m", "sparring"]


def status_seconds():
    """Processor time, since the run goes on beside it."""
    before = sum(os.times()[2:4])
    subprocess.run([*SPARRING, "status"], check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def disk(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def measure(home):
    short = ["--rounds", str(ROUNDS), "--set", "self_play.ticks_per_round=4"]
    run = subprocess.Popen([*SPARRING, "train", "kuhn", *short], stderr=subprocess.PIPE, text=True)
    print("round  s/round  status s  memory MB  store MB  checkpoints  bundles MB  databases MB")
    ends, process = [], psutil.Process(run.pid)
    for _ in (line for line in run.stderr if line.startswith("round ")):
        ends.append(time.monotonic())
        if len(ends) % (2 * WINDOW) != WINDOW and len(ends) != ROUNDS - 1:
            continue
        # Held still, so that nothing is deleted while it is being counted.
        process.suspend()
        recent = zip(ends[-WINDOW:], ends[1 - WINDOW :], strict=False)
        pace = statistics.median(later - earlier for earlier, later in recent)
        checkpoints = len([*home.glob("store/models/kuhn/checkpoints/*")])
        databases = sum(path.stat().st_size for path in home.rglob("*.db")) / 1e6
        sizes = f"{megabytes(process):11}{disk(home / 'store'):10.1f}{checkpoints:13}"
        sizes += f"{disk(home / 'artifacts'):12.1f}{databases:14.1f}"
        process.resume()
        print(f"{len(ends):5}{pace:9.2f}{status_seconds():10.2f}{sizes}", flush=True)
    assert run.wait() == 0
    freed = json.loads(subprocess.check_output([*SPARRING, "gc", "--json"]))["models"]["kuhn"]
    print(f"After gc: {len(freed['kept'])} bundles, {disk(home / 'artifacts'):.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPARRING_HOME"] = folder
        measure(Path(folder))
