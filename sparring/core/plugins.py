"""Finds games, learners and judges by name, importing only the one asked for."""

import importlib
from collections.abc import Mapping
from typing import Any

from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.judge import Judge
from sparring.core.learner import Algorithm
from sparring.core.own_files import file_of, module_of
from sparring.core.settings import suggest

GAMES = {
    "kuhn": "sparring.games.poker.variants:Kuhn",
    "kuhn3": "sparring.games.poker.kuhn3:Kuhn3",
    "leduc": "sparring.games.poker.variants:Leduc",
    "holdem": "sparring.games.poker.variants:Holdem",
    "limit-holdem": "sparring.games.poker.variants:LimitHoldem",
    "tictactoe": "sparring.games.boards.in_a_row:TicTacToe",
    "connect4": "sparring.games.boards.in_a_row:ConnectFour",
    "gomoku": "sparring.games.boards.in_a_row:Gomoku",
    "othello": "sparring.games.boards.othello:Othello",
    "cartpole": "sparring.games.cartpole:CartPole",
    "mtsp": "sparring.games.routing.game:Routing",
    "lanes": "sparring.games.lanes.game:Lanes",
    "gymnasium": "sparring.games.adapters.game:GymnasiumGame",
    "pettingzoo": "sparring.games.adapters.game:PettingZooGame",
    "openspiel": "sparring.games.adapters.game:OpenSpielGame",
}
_OWN_GAME = "sparring.games.adapters.game:OwnGame"
LEARNERS = {
    "nfsp": "sparring.learners.nfsp.algorithm:Nfsp",
    "muzero": "sparring.learners.muzero.algorithm:MuZero",
    "router": "sparring.learners.router.algorithm:Router",
    "dan": "sparring.learners.dan.algorithm:Dan",
    "ppo": "sparring.learners.ppo.algorithm:Ppo",
    "a2c": "sparring.learners.ppo.algorithm:A2c",
    "reinforce": "sparring.learners.ppo.algorithm:Reinforce",
    "poker-ppo": "sparring.learners.ppo.algorithm:PokerPpo",
    "cfr": "sparring.learners.cfr.algorithm:Cfr",
    "dqn": "sparring.learners.dqn.algorithm:Dqn",
    **{
        name: f"sparring.learners.torchrl.algorithm:{name.capitalize()}"
        for name in ("sac", "td3", "ddpg", "redq", "cql", "iql")
    },
}
JUDGES = {
    "exploitability": "sparring.judges.poker.exploitability:Exploitability",
    "lbr": "sparring.judges.poker.lbr:Lbr",
    "lbr-preflop": "sparring.judges.poker.lbr:LbrFromTheStart",
    "lbr-off-tree": "sparring.judges.poker.lbr:LbrOffTree",
    "early-all-ins": "sparring.judges.poker.all_ins:EarlyAllIns",
    "learned-response": "sparring.judges.response:LearnedResponse",
    "nashconv": "sparring.judges.nash_conv:NashConv",
    "match": "sparring.judges.match:Match",
    "champion": "sparring.judges.match:AgainstChampion",
    "ladder": "sparring.judges.ladder:Ladder",
    "solved": "sparring.judges.boards:SolvedPlay",
    "lost-lines": "sparring.judges.boards:LostLines",
    "return": "sparring.judges.match:EpisodeReturn",
    "greedy": "sparring.judges.routes:Greedy",
    "sampling": "sparring.judges.routes:Sampling",
}


def find_game(name: str) -> type[Game]:
    found = find_class("game", name, GAMES)
    return found if issubclass(found, Game) else find_class("game", _OWN_GAME)


def find_learner(name: str) -> type[Algorithm]:
    return _subclass(name, find_class("learner", name, LEARNERS), Algorithm)


def find_judge(name: str) -> type[Judge]:
    return _subclass(name, find_class("judge", name, JUDGES), Judge)


def find_class(kind: str, name: str, built_in: Mapping[str, str] | None = None) -> type[Any]:
    """By a built-in name, as `module:Class`, or as `file.py:Class`."""
    module, _, attribute = (built_in or {}).get(name, name).rpartition(":")
    if path := file_of(name):
        if not hasattr(loaded := module_of(path), attribute):
            classes = [key for key, value in vars(loaded).items() if isinstance(value, type)]
            raise InputError(f'{path} has no class "{attribute}". {suggest(attribute, classes)}')
        found = getattr(loaded, attribute)
    elif all(part.isidentifier() for part in (*module.split("."), attribute)):
        try:
            found = getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError) as error:
            raise InputError(f'The {kind} "{name}" cannot be imported: {error}.') from error
    elif name.endswith(".py"):
        raise InputError(f"Name the class too, as in {name}:MyClass.")
    else:
        raise InputError(f'There is no {kind} "{name}". {suggest(name, built_in or ())}')
    if not isinstance(found, type):
        raise InputError(f'"{name}" is not a class.')
    return found


def _subclass(name: str, found: type[Any], base: type) -> type[Any]:
    if not issubclass(found, base):
        raise InputError(f'"{name}" is not a subclass of {base.__name__}.')
    return found
