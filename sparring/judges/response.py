"""A learned best response: it trains against the frozen agent, and then plays it in new games.

What it wins is a lower bound on exploitability. In heads-up poker it is a DQN, which can find lines
that LBR's one step of thought cannot. Elsewhere it is PPO, and takes each side in turn.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.judge import Judge
from sparring.core.learner import Opponent, Weights
from sparring.core.limits import MAX_GAMES
from sparring.core.matches import duel, games_per_duel
from sparring.core.policy import Policy
from sparring.core.seeds import derive_seed
from sparring.core.settings import read_settings, setting
from sparring.core.trajectory_records import BOT
from sparring.games.poker.game import Poker
from sparring.learners.ppo.algorithm import Ppo

_STEPS_PER_TICK = 2048
_PPO = {
    "discount": 1.0,
    "trace": 0.9,
    "serve": "likeliest",
    "net": {"layers": [128, 128], "activation": "relu", "normalise": True},
    "fit": {"batch": 512, "rate": 0.003, "rate_decay": 0.01},
}


@dataclass(frozen=True)
class ResponseSettings:
    hands: int = setting(500_000, "Hands that it trains on, in heads-up poker", low=1, high=10**9)
    steps: int = setting(
        100_000, "Its own decisions that it trains on, in any other game", low=1, high=10**9
    )


class LearnedResponse(Judge):
    Settings = ResponseSettings
    higher_is_better = gates_by_default = False
    # Every chunk would train a response of its own.
    chunk = MAX_GAMES
    caveat = "a lower bound on exploitability, by one run of training"

    def __init__(self, game: Game, settings: Any) -> None:
        super().__init__(game, settings)
        self.games_per_sample = games_per_duel(game)
        if not game.spec.has_rivals:
            raise InputError(
                f"A learned response is for games of rivals, and {game.name} has none."
            )

    def sample(self, policy: Any, count: int, seed: int) -> Array:
        game, most, training_seed = self.game, self.game.duels_per_chunk, derive_seed(seed, "train")
        response: Policy
        if isinstance(game, Poker):
            from sparring.learners.nfsp.responder import learn_response

            response = learn_response(game, policy, self.settings.hands, training_seed)
        else:
            response = _learn_by_ppo(game, policy, self.settings.steps, training_seed)
        estimator = "aivat" if isinstance(game, Poker) else ""
        parts = [(min(most, count - at), derive_seed(seed, at)) for at in range(0, count, most)]
        return np.concatenate([duel(game, response, policy, *part, estimator) for part in parts])


def _learn_by_ppo(game: Game, frozen: Policy, steps: int, seed: int) -> Policy:
    from sparring.learners.model_free.actor import SelfPlayActor

    algorithm = Ppo(game, read_settings(Ppo.Settings, _PPO, "learner"))
    learner = algorithm.learner(seed, "cpu")
    new_policy = partial(algorithm.new_policy, "cpu", exploring=True)
    actor = SelfPlayActor(algorithm.records, new_policy, lambda name: frozen)
    league = (Opponent(BOT, {}, share=1, bot="the agent"),)
    for tick in range(-(-steps // _STEPS_PER_TICK)):
        weights = Weights(tick, learner.weights(), league)
        batch = actor.collect(weights, _STEPS_PER_TICK, derive_seed(seed, "play", tick))
        learner.update([batch], derive_seed(seed, "learn", tick))
    return algorithm.policy(learner.export(), "cpu")
