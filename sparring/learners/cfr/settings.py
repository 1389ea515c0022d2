"""Settings of CFR."""

from dataclasses import dataclass

from sparring.core.settings import setting
from sparring.learners.nfsp.settings import Temperature


@dataclass(frozen=True)
class Abstraction:
    memory: tuple[int, ...] = setting(
        (4, 4, 4),
        "Raises told apart on the street before, the one before that, and so on",
        low=0,
        high=8,
        fixed=True,
    )
    raises: tuple[float, ...] = setting(
        (), "Of the game's sizes, those used against a bet; empty is all", low=0.01, fixed=True
    )
    strengths: int = setting(32, "Classes of a holding's strength", low=4, high=200, grows=True)
    textures: int = setting(
        4, "Classes of board, by how its last card upset the ranking", low=1, high=32, grows=True
    )


@dataclass(frozen=True)
class KlPenalty(Temperature):
    start: float = setting(
        0.0, "A KL penalty to the prior, in units of the first pot; 0 is none", low=0, high=100
    )


@dataclass(frozen=True)
class Search:
    iterations: int = setting(
        0, "Of each solve during play; 0 is the table alone", low=0, high=10_000
    )
    first_street: int = setting(1, "The first that is solved; 1 is the flop", low=0, high=3)
    bets: tuple[float, ...] = setting(
        (0.5, 1), "The game's nearest sizes are in the tree", low=0.01
    )
    river_bets: tuple[float, ...] = setting((0.5, 1, 2), "The same on the river", low=0.01)
    raises: tuple[float, ...] = setting((1,), "The same against a bet", low=0.01)
    classes: int = setting(20, "Of strength, in the round after the one solved", low=2, high=200)
    floor: float = setting(
        0.02, "The share of the opponent's range that is any holding", low=0, high=1
    )
    tremble: float = setting(
        0.005, "How often it is taken to slip into each move", low=0, high=0.01
    )


@dataclass(frozen=True)
class CfrSettings:
    exact_iterations: int = setting(
        0,
        "In Kuhn and Leduc, a tick's iterations over whole ranges; 0 samples",
        low=0,
        high=100_000,
    )
    holdings: int = setting(128, "Holdings of each seat sampled for a board", low=1, high=253)
    explore: float = setting(0.3, "How often a walk turns at random", low=0.01, high=1)
    tremble: float = setting(
        0.0, "How often the other seat is taken to move at random", low=0, high=1
    )
    recency: float = setting(1.0, "Tick t weighs t ^ this in the regrets", low=0, high=100)
    negative_recency: float = setting(4.0, "The same in regrets below 0", low=0, high=100)
    average_recency: float = setting(2.0, "The same in the served average", low=0, high=100)
    search: Search = Search()
    abstraction: Abstraction = Abstraction()
    temperature: KlPenalty = KlPenalty()
