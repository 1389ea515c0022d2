"""Runs `sparring train ARGUMENTS`, and adds to its JSON what an observer sees of the run.

That is when play began, how the cores were used from then on, memory as PSS over all processes,
and each new version with the seconds after which it was there.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter

import psutil

from sparring.infra.services.ray_cluster import local_cores
from sparring.registry.models import Registry

LOOK_SECONDS, LOOKS_BETWEEN_WEIGHINGS = 1, 10


def role_of(process, root):
    command = " ".join(process.cmdline())
    roles = {"ray::PlayWorker": "actors", "ray::LearnWorker": "learners", "prefect_app": "prefect"}
    roles |= {"ray::JudgeWorker": "judges", "ray::RecordWorker": "records"}
    return next((roles[key] for key in roles if key in command), "flow" if root else "ray")


def megabytes(root):
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total >> 20


class Observer:
    def __init__(self, pid):
        self.root, self.began, self.first_game = psutil.Process(pid), time.time(), None
        self.megabytes, self.used, self.seconds = [], Counter(), 0.0
        self._times, self._looks = {}, 0

    def listen(self, stream):
        for line in stream:
            if line.startswith(("Training a new model", "Continuing")):
                self.first_game = time.time() - self.began
            print(f"{time.time() - self.began:6.1f}  {line}", end="", file=sys.stderr)

    def look(self):
        for process in [self.root, *self.root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                role, spent = role_of(process, process == self.root), sum(process.cpu_times()[:2])
                if self.first_game:
                    self.used[role] += spent - self._times.get(process.pid, 0)
                    if role == "learners":
                        self.seconds = time.time() - self.began - self.first_game
                self._times[process.pid] = spent
        if self._looks % LOOKS_BETWEEN_WEIGHINGS == 0:
            self.megabytes.append(megabytes(self.root))
        self._looks += 1

    def summary(self):
        size, available = max(1, len(self.megabytes) // 5), self.seconds * local_cores()
        fifths = [self.megabytes[i * size : (i + 1) * size] or [0] for i in range(5)]
        return {
            "first_game_seconds": self.first_game,
            "wall_seconds": time.time() - self.began,
            "cores": {role: round(spent / available, 3) for role, spent in self.used.items()},
            "peak_mb": max(self.megabytes),
            "median_mb_by_fifth": list(map(statistics.median, fifths)),
        }


def new_versions(model, began):
    registry = Registry()
    for version in registry.versions(model):
        made = registry.client.get_model_version(model, str(version.number)).creation_timestamp
        if (seconds := made / 1000 - began) > 0:
            scores = {name: score["value"] for name, score in version.scores.items()}
            yield {
                "version": version.number,
                "seconds": seconds,
                "steps": version.origin.steps,
            } | scores


if __name__ == "__main__":
    command = [sys.executable, "-m", "sparring", "train", *sys.argv[1:], "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        observer = Observer(run.pid)
        threading.Thread(target=observer.listen, args=[run.stderr], daemon=True).start()
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                observer.look()
            time.sleep(LOOK_SECONDS)
        result = json.loads(run.stdout.read())
    if not run.returncode:
        result |= observer.summary()
        result["versions"] = list(new_versions(result["model"], observer.began))
    print(json.dumps(result))
    sys.exit(run.returncode)
