"""A game with no recipe, through the whole pipeline."""

import numpy as np
import pytest
from helpers import turn_game
from turn_games import Race

import sparring
from sparring.core.errors import InputError
from sparring.core.records import from_parquet
from sparring.core.trajectory_records import BOT, TEACHER
from sparring.infra.store.opening import open_store

SHORT = [
    "self_play.ticks_per_round=3",
    "self_play.steps_per_tick=100",
    "learner.test_search.simulations=8",
    *(f"judges.{name}.games=12" for name in ("champion", "vs-random", "vs-mcts")),
]


@pytest.mark.smoke
def test_a_game_trains_with_a_teacher_and_a_league_and_starts_another(improve, registry):
    bots = [f"teacher.bot={turn_game('Always(1)')}", "teacher.ticks=1", "league.bots=['mcts(4)']"]
    league = ["league.size=2", "league.share=0.9", "league.games=6"]
    result = improve(turn_game("Race"), rounds=2, actors=1, settings=[*SHORT, *bots, *league])
    assert (result["model"], result["staging"]) == ("race", 2)
    store = open_store()
    shards = [from_parquet(store.get(key), key) for key in store.keys("models/race/records")]
    met = {(game["tick"] == 0, game["opponent"]) for each in shards for game in each.to_pylist()}
    assert met == {(True, TEACHER), (False, 0), (False, BOT), (False, 1)}
    game = Race()
    game.reset(np.random.default_rng(0))
    assert sparring.load("race").begin().act(game) in (0, 1)

    with pytest.raises(InputError, match="Name the new one with --name"):
        improve(turn_game("Race"), rounds=1, start_from="race")
    frozen = [*SHORT, "learner.fit.rate=0"]
    improve(turn_game("RandomStart"), rounds=1, actors=1, settings=frozen, start_from="race@2")
    old, new = (registry.fetch(registry.version(m, "staging")) for m in ("race", "random-start"))
    for name, weights in old.weights.items():
        np.testing.assert_allclose(new.weights[name], weights, atol=1e-6)
