"""`levels`: finds settings of an agent that are evenly spaced in Elo.

One number, the effort, leads from random play at 0 to the agent's own policy at 1, by less and less
noise. For an agent that searches it goes on to 2, by more and more search. Neighbouring efforts
play each other, and are moved to even out the gaps.
"""

import dataclasses
import itertools

import numpy as np

from sparring.bundles.levels import Level, Levels
from sparring.bundles.player import Player
from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.seeds import derive_seed
from sparring.judges.elo import expected_score, lead_of
from sparring.judges.sampling import Duel, EvaluationJob, JobRunner, plan_chunks
from sparring.runs.scoring import device_for, job_runner

LEAST_SCORE, MOST_SCORE = 0.65, 0.85
# Three wins in four, and how far from that a score may be for the search to end.
_GAP, _EVEN = 191, 0.06
_FIRST_GAPS, _MOST_GAPS, _ATTEMPTS = 5, 19, 8


def measure_levels(player: Player, games: int, actors: int | None, seed: int) -> Levels:
    game = player.recipe.make_game()
    if player.weights is None:
        raise InputError(f"{player.label} is scripted. Levels are for a trained agent.")
    if not (game.spec.has_rivals and game.spec.heads):
        raise InputError(f"Levels are for rivals who make choices, and {game.name} has none.")
    if player.level:
        raise InputError(f"{player.label} was exported at a level. Measure it at full strength.")
    player = player.as_judged_in_training()
    top = 2 if player.recipe.make_algorithm().with_less_search(0) else 1
    efforts = np.linspace(0, top, _FIRST_GAPS + 1)
    with job_runner(actors, games, device_for(player)) as runner:
        tried = []
        for attempt in range(_ATTEMPTS):
            leads = _leads(runner, player, efforts, games, derive_seed(seed, attempt))
            tried.append((_unevenness(leads[:, 0]), attempt, efforts))
            if tried[-1][0] <= _EVEN:
                break
            efforts = _evened(efforts, leads[:, 0])
        efforts = min(tried)[2]
        # Afresh, since the figures that ended the search were picked for being even.
        leads = _leads(runner, player, efforts, games, derive_seed(seed, "last"))
    ratings = np.cumsum([0, *leads[:, 0]])
    below, above = (np.cumsum([0, *(leads[:, end] - leads[:, 0]) ** 2]) ** 0.5 for end in (1, 2))
    scores = [None, *expected_score(leads[:, 0]).tolist()]
    columns = np.column_stack([efforts, ratings, ratings - below, ratings + above]).tolist()
    levels = [
        Level(*_settings(player, effort), elo, low, high, score)
        for (effort, elo, low, high), score in zip(columns, scores, strict=True)
    ]
    levels[-1] = dataclasses.replace(levels[-1], settings=[])
    return Levels(levels, games)


def _settings(player: Player, effort: float) -> tuple[float, list[str]]:
    algorithm = player.recipe.make_algorithm()
    less = [*algorithm.judged_with, *algorithm.with_less_search(max(0, effort - 1))]
    return round(max(0.0, 1 - float(effort)), 3), less


def _leads(runner: JobRunner, player: Player, efforts: Array, games: int, seed: int) -> Array:
    """Of each effort over the one before [gaps, 3], with the interval."""
    game, leads = player.recipe.make_game(), []
    judge, block = Duel(game, None), game.duels_per_contest
    players = [player.weakened(*_settings(player, effort)) for effort in efforts]
    for number, (lower, upper) in enumerate(itertools.pairwise(players), 2):
        count = games * judge.games_per_sample * block if block > 1 else games
        job = EvaluationJob(player.recipe, None, upper, lower)
        chunks = plan_chunks(judge, count, derive_seed(seed, number))
        results = runner.sample(job, chunks, f"level {number} of {len(players)}")
        if game.has_winners:
            leads.append(lead_of(results, judge.games_per_sample))
        else:
            leads.append(lead_of(np.sign(results.reshape(-1, block).sum(axis=1)), 1))
    return np.array(leads)


def _unevenness(leads: Array) -> float:
    return float(np.abs(expected_score(leads) - (LEAST_SCORE + MOST_SCORE) / 2).max())


def _evened(efforts: Array, leads: Array) -> Array:
    ratings = np.cumsum([0, *np.maximum(leads, 1)])
    gaps = int(np.clip(round(ratings[-1] / _GAP), 1, _MOST_GAPS))
    return np.interp(np.linspace(0, ratings[-1], gaps + 1), ratings, efforts)
