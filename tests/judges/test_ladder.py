import numpy as np
import pytest
from helpers import make_judge

from sparring.core.errors import InputError
from sparring.judges import elo, ladder
from sparring.judges.scores import score_of
from sparring.recipes.files import load_recipe
from sparring.runs import scoring

RUNGS = {"opponents": ["random"] * 5, "ratings": [0, 400, 800, 1200, 1600]}


@pytest.fixture
def simulated(monkeypatch):
    """A ladder on which a player is a true rating, and wins as Elo's model says."""

    def duel(game, rating, opponent, count, seed):
        wins = np.random.default_rng(seed).random((count, 2)) < 1 / (
            1 + 10 ** ((opponent - rating) / 400)
        )
        return (2.0 * wins - 1).mean(axis=1)

    monkeypatch.setattr(ladder, "duel", duel)
    judge = make_judge("othello", "ladder", **RUNGS)
    judge._opponents = RUNGS["ratings"]
    return judge


@pytest.mark.parametrize("truth", [-150, 330, 1000, 1750])
def test_intervals_cover_the_true_rating_and_games_go_to_the_nearest_opponents(simulated, truth):
    samples = [simulated.sample(truth, 64, seed) for seed in range(200)]
    scores = [score_of(simulated, each) for each in samples]
    assert 0.91 <= np.mean([score.low <= truth <= score.high for score in scores]) <= 0.99
    assert np.mean([score.value for score in scores]) == pytest.approx(truth, abs=12)
    assert np.mean(np.abs(np.concatenate(samples)[:, 0] - truth) < 400) > 0.8


def test_three_wins_in_four_are_191_points():
    assert elo.lead_of(np.tile([1, 0], 50_000), 2)[0] == pytest.approx(400 * np.log10(3), abs=0.1)


def test_winning_every_game_gives_a_finite_rating_with_a_wide_interval(simulated):
    score = score_of(simulated, simulated.sample(9000, 64, 0))
    assert 1600 < score.low < score.value < score.high - 200 < 5000


def test_unrated_opponents_are_rated_from_the_first_and_an_opponent_gets_its_own_rating():
    names = '["random", "expert", "perfect"]'
    settings = [f"judges.ladder.opponents={names}"]
    found = {
        name: scoring.evaluate(f"tictactoe:{name}", ["ladder"], 1000, settings=settings)["scores"][
            "ladder"
        ]
        for name in ("random", "perfect")
    }
    assert found["random"]["low"] < 0 < found["random"]["high"] < found["perfect"]["low"]
    assert found["random"]["unit"] == "Elo"


@pytest.mark.parametrize(
    ("recipe", "setting", "message"),
    [
        ("kuhn", "games=10", "two sides that win or lose"),
        ("connect4", "gate=true", "only rates"),
        ("connect4", "ratings=[0]", "one for each"),
        ("connect4", 'opponents=["nobody"]', "no baseline"),
    ],
)
def test_a_ladder_that_cannot_work_is_refused(recipe, setting, message):
    with pytest.raises(InputError, match=message):
        load_recipe(recipe, [f"judges.ladder.{setting}"])
