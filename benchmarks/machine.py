"""Trains each main recipe with another checkout and with this one, and compares their use of the
machine. `machine.py CHECKOUT MINUTES [RECIPE...]`, where that checkout has its own .venv.

Each run has the whole machine in turn. The other's production version then sets the strength to
reach: its exploitability where that is exact, and otherwise an even score against it.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sparring.runs import scoring

HERE = Path(__file__).parents[1]
# By recipe: the settings of its runs, and the arguments of its matches.
RECIPES = {
    "leduc": ([], {}),
    "connect4-alphazero": (
        ["--set", "self_play.ticks_per_round=20"],
        {
            "games": 1000,
            "settings": ["learner.test_search.simulations=32", "learner.test_search.endgame=0"],
        },
    ),
    "mtsp": (["--set", "self_play.ticks_per_round=150"], {"games": 2000}),
    "lanes": (["--set", "self_play.ticks_per_round=60"], {"games": 2000}),
}
USEFUL = "actors", "learners", "judges"


def run(checkout, home, *arguments):
    command = [checkout / ".venv/bin/python", *arguments]
    environment = os.environ | {"SPARRING_HOME": str(home)}
    return subprocess.check_output(command, cwd=home.parent, env=environment)


def train(checkout, home, name, minutes):
    arguments = name, "--budget", f"{minutes}m", *RECIPES[name][0]
    result = json.loads(run(checkout, home, checkout / "benchmarks/train.py", *arguments))
    for version in result["versions"]:
        version["seconds"] -= result["first_game_seconds"]
    cores, seconds = result["cores"], result["seconds"]
    print(
        f"{name} in {checkout}: {result['steps'] / seconds['total']:,.0f} steps/s, "
        f"{sum(cores.get(role, 0) for role in USEFUL):.0%} of the cores play, learn or judge, "
        f"{seconds['orchestration'] / seconds['total']:.1%} orchestration. Cores: {cores}",
        flush=True,
    )
    return result


def lead(name, agent, rival):
    """Above 0 where `agent` is the stronger."""
    if match := RECIPES[name][1]:
        return scoring.compare(agent, rival, **match)["mean"]
    scores = (scoring.evaluate(each, ["exploitability"])["scores"] for each in (agent, rival))
    ours, theirs = (score["exploitability"]["value"] for score in scores)
    return theirs - ours


def measure(name, other, minutes, folder):
    theirs, rival = train(other, folder / "other", name, minutes), str(folder / f"other-{name}")
    run(other, folder / "other", "-m", "sparring", "export", name, rival)
    goal = next(each for each in theirs["versions"] if each["version"] == theirs["production"])
    for version in train(HERE, folder / "this", name, minutes)["versions"]:
        # An earlier one would not change the verdict, and matches take time.
        if (ratio := version["seconds"] / goal["seconds"]) > 0.35:
            found = lead(name, f"{name}@{version['version']}", rival)
            print(
                f"  At {ratio:.2f} of its {goal['seconds']:.0f} s, the lead is {found:+.4f}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SPARRING_HOME"] = f"{scratch}/this"
        for name in sys.argv[3:] or RECIPES:
            measure(name, Path(sys.argv[1]).resolve(), sys.argv[2], Path(scratch))
