"""One whole run of the improve flow for each kind of learner."""

import json
import shutil
from itertools import permutations
from pathlib import Path

import pytest
from helpers import SMALL, SMALL_MUZERO, SMALL_TABLE
from published import curve

import sparring
from sparring.core.records import from_parquet
from sparring.infra.store.opening import open_store
from sparring.runs import scoring

# So that a version of a few ticks becomes the champion.
LOWEST_BAR = "judges.always-fold.bar=-200000"


def test_recurrent_holdem_runs_through_the_whole_gate(improve, registry):
    games = [f"judges.{name}.games=60" for name in ("lbr", "lbr-preflop", "always-fold")]
    settings = [
        *SMALL,
        *games,
        "self_play.steps_per_tick=2001",
        "self_play.ticks_per_round=2",
        LOWEST_BAR,
    ]
    eager = [f"judges.{name}.every=1" for name in ("lbr", "lbr-preflop", "always-fold")]
    improve("holdem-cluster", rounds=2, actors=2, settings=[*settings, *eager])
    evidence = json.loads(registry.version("holdem-cluster", 2).tags["evidence"])
    assert {name: score["n"] for name, score in evidence["champion_scores"].items()} == {
        "lbr": 60,
        "lbr-preflop": 60,
        "always-fold": 60,
    }


def test_cfr_is_gated_with_aivat_and_each_version_has_its_opening_drawn(improve, registry):
    judges = ("champion", "always-fold", "lbr", "lbr-preflop", "early-all-ins", "vs-uniform")
    settings = [f"judges.{name}.games=60" for name in judges] + ["gate.looks=1", LOWEST_BAR]
    settings += ["self_play.steps_per_tick=300", "self_play.ticks_per_round=4", *SMALL_TABLE]
    improve("holdem-best", rounds=2, settings=settings)
    version = registry.version("holdem-best", 2)
    assert version.evidence["scores"].keys() == set(judges)
    picture = registry.artifacts(version.source).download_artifacts("opening.png")
    assert Path(picture).read_bytes().startswith(b"\x89PNG")


def test_muzero_is_gated_against_the_champion_and_served_with_its_search(
    improve, registry, tmp_path
):
    from mlflow import pyfunc

    (solved := tmp_path / "solved.jsonl").write_text(
        '{"moves": "1", "move_scores": [0,1,0,0,0,0,0]}'
    )
    ticks = ["self_play.steps_per_tick=500", "self_play.ticks_per_round=3", "gate.looks=1"]
    settings = [*SMALL_MUZERO, *ticks, f"judges.solved.file={solved}"]
    improve("connect4", rounds=2, actors=1, settings=settings)
    evidence = json.loads(registry.version("connect4", 2).tags["evidence"])
    scores = evidence["scores"]
    assert scores.keys() == {"champion", "solved", "vs-expert", "vs-random"}
    assert scores["champion"]["low"] < scores["champion"]["high"]
    assert (evidence["champion"], evidence["champion_scores"]["champion"]["value"]) == (1, 0)

    served = pyfunc.load_model(registry.version("connect4", 2).source)
    answer, agent = served.predict({"position": ["4453"]}).iloc[0], sparring.load("connect4@2")
    assert (answer["action"], answer["policy"]) == (agent.act("4453"), agent.policy("4453"))
    here, spread = (scoring.compare("connect4@2", "connect4@1", 300, n) for n in (None, 2))
    assert here | {"seconds": 0} == spread | {"seconds": 0}


def test_routing_is_gated_on_fresh_instances_and_each_version_has_its_routes_drawn(
    improve, registry
):
    sizes = ["game.points=[10, 20]", "game.test_points=15", "judges.sampling.games=40"]
    ticks = ["self_play.steps_per_tick=8000", "self_play.ticks_per_round=4", "gate.looks=1"]
    improve("mtsp", rounds=2, actors=1, settings=[*sizes, *ticks, "judges.fresh.games=300"])
    evidence = json.loads(registry.version("mtsp", 2).tags["evidence"])
    assert evidence["scores"].keys() == {"fresh", "greedy", "sampling"}
    assert (evidence["verdict"], [*evidence["champion_scores"]]) == ("better", ["fresh"])
    for version in registry.versions("mtsp"):
        picture = registry.artifacts(version.source).download_artifacts("routes.png")
        assert Path(picture).read_bytes().startswith(b"\x89PNG")

    spread = scoring.evaluate("mtsp", ["sampling"], actors=2, seed=5)["scores"]["sampling"]
    assert spread["value"] == evidence["scores"]["sampling"]["value"]
    ours, theirs = (scoring.compare(*pair, 200) for pair in permutations(["mtsp", "mtsp:nearest"]))
    assert (ours["verdict"], ours["mean"]) == ("better", -theirs["mean"])


@pytest.mark.smoke
def test_a_game_in_the_users_file_is_trained_in_a_league_that_outlives_a_restart(
    improve, registry, tmp_path
):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "mine")
    short = ["self_play.ticks_per_round=4", "self_play.steps_per_tick=1000", "league.share=0.5"]
    short += ["judges.champion.games=200", "judges.vs-random.games=64", "learner.fit.rate=0.005"]
    improve(str(folder / "nim.toml"), rounds=2, settings=short)
    improve(str(folder / "nim.toml"), rounds=1, settings=short)
    standings = [registry.version("nim", n).read_tags("league")[""] for n in (1, 2, 3)]
    assert [each["members"] for each in standings] == [[], [1], [1, 2]]
    ratings = [value for _, value in curve(registry, "nim", "Strength/rating")]
    assert ratings == [each["rating"] for each in standings]
    assert 0 == ratings[0] < ratings[2]
    store = open_store()
    played = from_parquet(store.get("models/nim/records/000003/00000.parquet"), "")
    assert set(played["opponent"].to_pylist()) == {0, 1, 2}
    assert scoring.compare("nim", "nim:random", games=200)["verdict"] == "better"
