"""Hold'em steps a second on one core, with legal moves and observations, against OpenSpiel."""

import random
import statistics
import time
from collections.abc import Callable

import numpy as np
import pyspiel

from sparring.arrays import sample_rows
from sparring.games.poker import cards
from sparring.games.poker.betting_features import betting_features
from sparring.games.poker.game import Poker, require_poker
from sparring.games.poker.tables import Tables
from sparring.recipes.files import load_recipe

PEER = (
    "universal_poker(betting=nolimit,numPlayers=2,numRounds=4,blind=100 50,firstPlayer=2 1 1 1,"
    "numSuits=4,numRanks=13,numHoleCards=2,numBoardCards=0 3 1 1,stack=20000 20000,"
    "bettingAbstraction=fchpa)"
)


def our_steps(game: Poker, seed: int, hands: int = 8192) -> int:
    """Random legal play from the deal to the payoff. Every decision gets the net's whole input."""
    rng, tables = (
        np.random.default_rng(seed),
        Tables(game.rules, cards.deal(game.rules, hands, seed)),
    )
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


def peer_steps(game: pyspiel.Game, seed: int, hands: int = 500) -> int:
    choose, steps = random.Random(seed).choice, 0
    for _ in range(hands):
        state = game.new_initial_state()
        while not state.is_terminal():
            if not state.is_chance_node():
                state.observation_tensor()
                steps += 1
            state.apply_action(choose(state.legal_actions()))
        state.returns()
    return steps


def rates(players: dict[str, Callable[[int], int]], repeats: int = 5) -> dict[str, float]:
    """Median steps a second. The players take turns, so that both meet the same machine."""
    found: dict[str, list[float]] = {name: [] for name in players}
    for play in players.values():
        play(0)
    for _ in range(repeats):
        for name, play in players.items():
            start, steps = time.perf_counter(), 0
            while (seconds := time.perf_counter() - start) < 1:
                steps += play(steps)
            found[name].append(steps / seconds)
    return {name: statistics.median(each) for name, each in found.items()}


def report(found: dict[str, float]) -> None:
    for name, rate in found.items():
        print(f"{name:50} {rate:12,.0f} steps/s  {rate / found['OpenSpiel']:6.1f} x")


if __name__ == "__main__":
    peer = pyspiel.load_game(PEER)
    raw, strength = (
        require_poker(load_recipe(name).make_game(), "") for name in ("holdem-cluster", "holdem")
    )
    players = {
        "OpenSpiel": lambda seed: peer_steps(peer, seed),
        "Sparring, cards as ranks and suits": lambda seed: our_steps(raw, seed),
        "Sparring, cards as strength among all holdings": lambda seed: our_steps(strength, seed),
    }
    report(rates(players))
