"""Heads-up poker as a `Game`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.matches import ScoresDuels, rotations
from sparring.core.notation import Notation, Playable
from sparring.core.play import Seating, play
from sparring.core.policy import Policy
from sparring.core.spec import Head, Spec
from sparring.core.state import new_seeds
from sparring.games.poker import aivat, cards, engine
from sparring.games.poker.betting_features import betting_features, betting_width
from sparring.games.poker.card_features import CardView
from sparring.games.poker.hand import Hand
from sparring.games.poker.notation import Notation as HandNotation
from sparring.games.poker.policy import (
    BASELINES,
    FromObservations,
    PokerPolicy,
    Scripted,
    TemperedPoker,
)
from sparring.games.poker.range_walk import walk_duels
from sparring.games.poker.rules import PARTS
from sparring.games.poker.state import PokerState, Tables

# Of one bet set. A hand between two can take the steps of both.
MAX_DECISIONS = 250


class Poker(Notation, Playable, ScoresDuels):
    unit = "chips a hand"
    reference_baseline = "uniform"
    estimators: ClassVar[dict[str, int]] = {
        "aivat": 4096,
        "duplicate": 4096,
        "raw": 4096,
        "ranges": 128,
    }
    duels_per_chunk = 4096
    compare_games = 20_000
    duels_per_contest = 50
    even_chunks = False
    street_names: tuple[str, ...] = ("preflop", "flop", "turn", "river")

    def __init__(
        self, name: str, settings: Any, notation: HandNotation, view: CardView, per_chip: float = 1
    ) -> None:
        """`per_chip` is what a chip comes to in `unit`."""
        super().__init__(name, settings)
        self.rules = notation.rules
        self.notation = notation
        self.view = view
        self.per_reward = per_chip
        self.spec = Spec(
            (view.width + betting_width(self.rules, flat=True),),
            heads=(Head(int(self.rules["actions"])),),
            teams=(0, 1),
            longest=2 * MAX_DECISIONS,
            result="reward",
            hidden_information=True,
        )

    @property
    def stake(self) -> float:
        return self.per_reward * float(self.rules["stacks"].min())

    def new_state(self, count: int) -> PokerState:
        return PokerState(self.rules, self.spec, self.features, count)

    def features(self, histories: Array, holes: Array, boards: Array) -> Array:
        """Observations [n, size]: the cards, then the betting."""
        held = self.view.features(self.view.codes(holes[:, None], boards)[:, 0])
        return np.hstack([held, betting_features(self.rules, histories, True)])

    def adapt(self, policy: Policy) -> PokerPolicy:
        return FromObservations(self.rules, self.features, policy)

    def weaken(self, policy: PokerPolicy, noise: float) -> PokerPolicy:
        return TemperedPoker(policy, noise)

    @property
    def observation_text(self) -> str:
        return f"A position as text, like {self.notation.example}"

    def move_names(self) -> list[str]:
        sizes = self.rules["sizes"][: self.rules["actions"] - 3] / PARTS
        last = "raise" if self.rules["max_raises"] else "all-in"
        return ["fold", "call", *(f"raise {size:g} pot" for size in sizes), last]

    def same_rules(self, other: Game) -> bool:
        # Bet sets may differ: the engine takes any legal raise, and nets read real amounts.
        return (
            isinstance(other, Poker)
            and self.name == other.name
            and all((self.rules[key] == other.rules[key]).all() for key in ("blinds", "stacks"))
        )

    def baselines(self) -> Mapping[str, PokerPolicy]:
        return {name: Scripted(self.rules, weigh) for name, weigh in BASELINES.items()}

    def play_match(
        self, first: Policy, second: Policy, pairs: int, seed: int, estimator: str = ""
    ) -> Tables:
        """Finished hands, with `first` in seat `table % 2`. Unless the estimator is `raw`, tables
        2i and 2i + 1 have the same deal."""
        rng = np.random.default_rng(seed)
        group = np.arange(2 * pairs) if estimator == "raw" else np.arange(pairs).repeat(2)
        state = self.new_state(2 * pairs)
        state.reset(np.arange(2 * pairs), new_seeds(rng, 2 * pairs)[group])
        players = np.tile(rotations(2), (pairs, 1))
        play(state, Seating([first, second], players, group, seats_share_noise=True), rng)
        return state.tables

    def score_duels(
        self, first: PokerPolicy, second: PokerPolicy, count: int, seed: int, estimator: str
    ) -> Array:
        if estimator == "ranges":
            return self.per_reward * walk_duels(first, second, count, seed)
        tables = self.play_match(first, second, count, seed, estimator)
        if estimator == "aivat":
            chips = aivat.expected_payoffs(tables, (first, second))
        else:
            chips = tables.payoffs()
        return self.per_reward * (chips[0::2] - chips[1::2]) / 2

    def ask(self, policy: PokerPolicy, position: str) -> dict[str, float]:
        return self.ask_all(policy, [position])[0]

    def ask_all(self, policy: PokerPolicy, positions: Sequence[str]) -> list[dict[str, float]]:
        moves, holes, boards = zip(*map(self.notation.read, positions), strict=True)
        lengths = np.array([each.size for each in moves])
        histories = np.zeros((len(moves), lengths.max()), np.int32)
        histories[np.arange(lengths.max()) < lengths[:, None]] = np.hstack(moves)[0]
        tables = engine.replay(self.rules, histories)
        menus = engine.menus_at(policy.rules, tables, np.arange(len(tables)))
        weights = policy.strategy(histories, np.vstack(holes), np.vstack(boards))
        weights = weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
        return [
            {
                self.notation.move_name(move): weight
                for move, weight in zip(menu, chances, strict=True)
                if move != engine.NO_MOVE
            }
            for menu, chances in zip(menus.tolist(), weights.tolist(), strict=True)
        ]

    def begin(self, seed: int) -> Hand:
        return Hand(self.notation, self.street_names, cards.deal(self.rules, 1, seed)[0], self.ask)


def require_poker(game: Game, who: str) -> Poker:
    if not isinstance(game, Poker):
        raise InputError(f"{who} is for the heads-up poker games, and {game.name} is not one.")
    return game
