"""Poker engines, with legal moves and a net's whole input at every decision, and the solver."""

import random
from contextlib import ExitStack
from functools import partial

import numpy as np

from sparring.bench.case import Case, Work
from sparring.core.arrays import sample_rows
from sparring.games.poker import cards
from sparring.games.poker.betting_features import betting_features
from sparring.games.poker.game import require_poker
from sparring.games.poker.solver.games import ExactGame
from sparring.games.poker.spots.spot import Spot
from sparring.games.poker.state import Tables
from sparring.recipes.files import load_recipe

_HOLDEM = (
    "universal_poker(betting=nolimit,numPlayers=2,numRounds=4,blind=100 50,firstPlayer=2 1 1 1,"
    "numSuits=4,numRanks=13,numHoleCards=2,numBoardCards=0 3 1 1,stack=20000 20000,"
    "bettingAbstraction=fchpa)"
)


def engine(recipe: str, stack: ExitStack) -> Work:
    game = require_poker(load_recipe(recipe).make_game(), "This case")

    def play() -> int:
        rng = np.random.default_rng(0)
        tables = Tables(game.rules, cards.deal(game.rules, 8192, 0))
        step = 0
        while len(live := tables.live()):
            betting_features(game.rules, tables.histories[live, :step], False)
            holes = tables.holes(live, tables.seats[live])
            game.view.features(game.view.codes(holes[:, None], tables.boards(live))[:, 0])
            menus = tables.menus(live)
            actions = sample_rows(menus != 0, rng.random(len(live)))
            tables.play(live, menus[np.arange(len(live)), actions])
            step += 1
        tables.payoffs()
        return int(tables.state["steps"].sum())

    return Work(play, play())


def openspiel(name: str, stack: ExitStack) -> Work:
    import pyspiel

    game = pyspiel.load_game(name)

    def play() -> int:
        choose, steps = random.Random(0).choice, 0
        for _ in range(300):
            state = game.new_initial_state()
            while not state.is_terminal():
                if not state.is_chance_node():
                    state.observation_tensor()
                    steps += 1
                state.apply_action(choose(state.legal_actions()))
            state.returns()
        return steps

    return Work(play, play())


def rlcard_engine(name: str, stack: ExitStack) -> Work:
    import rlcard

    game = rlcard.make(name)

    def play() -> int:
        choose, steps = random.Random(0).choice, 0
        game.seed(0)
        for _ in range(100):
            state, _ = game.reset()
            while not game.is_over():
                state, _ = game.step(choose(list(state["legal_actions"])))
                steps += 1
            game.get_payoffs()
        return steps

    return Work(play, play())


def _engine_case(recipe: str, in_openspiel: str, in_rlcard: str) -> Case:
    peers = {
        "OpenSpiel": partial(openspiel, in_openspiel),
        "RLCard": partial(rlcard_engine, in_rlcard),
    }
    return Case(partial(engine, recipe), "steps", dict(peers))


def solving(board: str, iterations: int, stack: ExitStack) -> Work:
    spot = Spot(board, 4000, 18_000, [0.5, 1], "any", "any")
    solver = ExactGame(spot.rules, spot.board_set, spot.ranges).solver
    return Work(partial(solver.iterate, iterations), iterations)


CASES = {
    "engine/holdem-raw": _engine_case("holdem-cluster", _HOLDEM, "no-limit-holdem"),
    "engine/holdem-strength": _engine_case("holdem", _HOLDEM, "no-limit-holdem"),
    "engine/leduc": _engine_case("leduc", "leduc_poker", "leduc-holdem"),
    "solve/river": Case(partial(solving, "Qs9h5d3c2s", 20), "iterations"),
    "solve/turn": Case(partial(solving, "Qs9h5d3c", 1), "iterations"),
}
