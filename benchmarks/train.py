"""Runs `sparring train ARGUMENTS` and adds its memory, as PSS over all processes, to its JSON."""

import contextlib
import json
import statistics
import subprocess
import sys
import time

import psutil

SAMPLE_SECONDS = 10


def megabytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total >> 20


if __name__ == "__main__":
    command = [sys.executable, "-m", "sparring", "train", *sys.argv[1:], "--json"]
    started, samples = time.monotonic(), []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            samples.append(megabytes(psutil.Process(run.pid)))
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.wait(SAMPLE_SECONDS)
        result = json.loads(run.communicate()[0])
    size = max(1, len(samples) // 5)
    fifths = [statistics.median(samples[i * size : (i + 1) * size] or [0]) for i in range(5)]
    memory = {"peak_mb": max(samples), "median_mb_by_fifth": fifths}
    print(json.dumps(result | memory | {"wall_seconds": time.monotonic() - started}))
    sys.exit(run.returncode)
