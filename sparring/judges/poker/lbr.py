"""Local best response (Lisy and Bowling, 2017): a lower bound on exploitability.

LBR tracks the agent's range by Bayes' rule and takes the action that is best if the hand is
then checked down. Each deal is played from both seats, and a showdown is scored against the
whole range over the cards to come. The value of each move that the agent makes is swapped for the
mean over its range. All three remove luck but no expectation.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparring.core.arrays import Array, distinct_rows, sample_rows
from sparring.core.compiled import compiled
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.judge import Judge
from sparring.core.settings import setting
from sparring.games.poker import cards, engine, equity
from sparring.games.poker.game import Poker, require_poker
from sparring.games.poker.policy import PokerPolicy
from sparring.games.poker.rules import Rules, longest_hand, with_bets
from sparring.games.poker.state import Tables
from sparring.judges.poker.range_lbr import RangeLbr

Street = Literal["preflop", "flop", "turn", "river"]


@dataclass(frozen=True)
class LbrSettings:
    check_to: Street | None = setting(
        None, "LBR only calls before this street; by default the turn, or the last there is"
    )
    bets: str | tuple[float, ...] = setting(
        "B_5", "LBR's own bet set in no-limit; all-in is added", low=0.01, high=1000
    )
    run_outs: int = setting(
        200, "Boards sampled when more than one card is to come", low=50, high=100_000
    )
    estimator: Literal["auto", "dealt", "ranges"] = setting(
        "auto", "It plays the holding dealt, or all at once; auto is all if the agent searches"
    )


class Lbr(Judge):
    Settings = LbrSettings
    higher_is_better = False
    games_per_sample = 2
    chunk = 125
    caveat = "a lower bound on exploitability"
    default_street = 2

    def __init__(self, game: Game, settings: LbrSettings) -> None:
        super().__init__(game, settings)
        self._poker = poker = require_poker(game, "LBR")
        names = poker.street_names
        if settings.check_to and settings.check_to not in names:
            raise InputError(f"{game.name} has no {settings.check_to}, only: {', '.join(names)}.")
        default = min(self.default_street, len(names) - 1)
        self._check_to = names.index(settings.check_to) if settings.check_to else default
        limit = poker.rules["max_raises"]
        self._rules = poker.rules if limit else with_bets(poker.rules, settings.bets)

    def sample(self, policy: PokerPolicy, count: int, seed: int) -> Array:
        estimator = self.settings.estimator
        if estimator == "ranges" or (estimator == "auto" and policy.searches):
            seeds = np.random.SeedSequence(seed).generate_state(count).tolist()
            return np.concatenate([self._duel_over_ranges(policy, each) for each in seeds])
        hands = LbrHands(self._poker, self._rules, policy, count, self.settings.run_outs, seed)
        chips = hands.play(self._check_to)
        return self._poker.per_reward * chips.reshape(count, 2).mean(axis=1)

    def _duel_over_ranges(self, policy: PokerPolicy, seed: int) -> Array:
        lbr = RangeLbr(self._rules, policy, self._check_to, self.settings.run_outs, seed)
        return self._poker.score_duels(lbr, policy, 1, seed, "ranges")


class LbrFromTheStart(Lbr):
    default_street = 0


@dataclass(frozen=True)
class OffTreeSettings(LbrSettings):
    bets: str | tuple[float, ...] = setting(
        "OFF_TREE_11", "LBR's own bet set; all-in is added", low=0.01, high=1000
    )


class LbrOffTree(Lbr):
    Settings = OffTreeSettings


class LbrHands:
    """Hands in step, a street at a time. LBR sits in seat `table % 2`."""

    def __init__(
        self, game: Poker, rules: Rules, policy: PokerPolicy, pairs: int, run_outs: int, seed: int
    ) -> None:
        self._rules = rules
        self._policy = policy
        self._run_outs = run_outs
        self._rng = np.random.default_rng(seed)
        deals = cards.deal(game.rules, pairs, seed).repeat(2, axis=0)
        self.tables = Tables(game.rules, deals, max(map(longest_hand, (rules, policy.rules))))
        self._noise = self._rng.random(self.tables.histories.shape)
        every = np.arange(2 * pairs)
        self._seats = every % 2
        self._own = cards.card_sets(self.tables.holes(every, self._seats))
        self._every_hole = cards.card_sets(cards.all_holes(rules))
        # The agent's range, and LBR's showdown result against each holding: [tables, holes]
        self._belief = np.ones((2 * pairs, len(self._every_hole)), np.float32)
        self._results = np.zeros_like(self._belief)
        self._board_of = np.zeros_like(every)
        self._luck = np.zeros(2 * pairs)

    def play(self, check_to: int) -> Array:
        """LBR's winnings [tables], in chips."""
        tables, showdowns = self.tables, np.zeros(len(self._seats))
        for street in range(self._rules["streets"]):
            if not len(dealt := tables.live()):
                break
            self._show_board(dealt)
            if street >= check_to:
                self._results[dealt] = self._showdown_results(dealt, street)
            while len(rows := self._waiting(street)):
                own_turn = tables.seats[rows] == self._seats[rows]
                if len(theirs := rows[~own_turn]):
                    self._agent_moves(theirs)
                if len(ours := rows[own_turn]):
                    passive = np.full(len(ours), engine.CALL)
                    tables.play(ours, self.choose(ours) if street >= check_to else passive)
            state = tables.state[dealt]
            shown = dealt[(state["street"] == street) & (state["folded"] == engine.NOBODY)]
            # Sampled run-outs are drawn afresh: scoring by those it chose by would flatter LBR.
            to_come = self._rules["board_cards"].max() - self._rules["board_cards"][street]
            known = street >= check_to and to_come <= 1
            results = self._results[shown] if known else self._showdown_results(shown, street)
            belief = self._belief[shown].astype(np.float64)
            showdowns[shown] = (belief * results).sum(axis=1) / belief.sum(axis=1)
        sign = 1 - 2 * self._seats
        return sign * engine.payoffs(tables.state, sign * showdowns) - self._luck

    def _waiting(self, street: int) -> Array:
        live = self.tables.live()
        return live[self.tables.streets[live] == street]

    def _show_board(self, rows: Array) -> None:
        boards = self.tables.boards(rows)
        first, self._board_of[rows] = distinct_rows(boards)
        self._ranges = self._policy.ranges(boards[first])
        seen = self._own[rows] | cards.card_sets(boards)
        self._belief[rows] *= (seen[:, None] & self._every_hole) == 0

    def _showdown_results(self, rows: Array, street: int) -> Array:
        boards = cards.card_sets(self.tables.boards(rows))
        seed = int(self._rng.integers(1 << 32))
        return equity.against_each_hole(
            self._rules, self._every_hole, self._own[rows], boards, street, self._run_outs, seed
        )

    def _agent_moves(self, rows: Array) -> None:
        """The only place where the agent's cards are read: to pick its own move."""
        tables, board_of, group_of = self.tables, self._board_of[rows], self._ranges.group_of
        probabilities, starts = self._ranges.query(tables.histories[rows], board_of)
        held = cards.hole_indices(self._rules, tables.holes(rows, 1 - self._seats[rows]))
        noise = self._noise[rows, tables.state["steps"][rows]]
        actions = sample_rows(probabilities[starts + group_of[board_of, held]], noise)
        chances, results = _split_range(
            self._belief, self._results, rows, probabilities, starts, group_of, board_of
        )
        menus = tables.menus(rows, self._policy.rules)
        taken = (np.arange(len(rows)), actions)
        worth = self._worth(rows, menus, results / np.maximum(chances, 1e-30))
        self._luck[rows] += worth[taken] - (chances * worth).sum(axis=1)
        _narrow(self._belief, rows, probabilities, starts, group_of, board_of, actions)
        tables.play(rows, menus[taken])

    def _worth(self, rows: Array, menus: Array, results: Array) -> Array:
        """A guess at LBR's chips after each of the agent's moves [rows, actions]."""
        put_in, stack = self.tables.state["put_in"][rows], self._rules["stacks"].min()
        bet = np.minimum(put_in.max(axis=1, keepdims=True), stack)
        worth = np.maximum(np.clip(menus, bet, stack) * results, -bet)
        worth[:, engine.FOLD_ACTION] = put_in.min(axis=1)
        return worth

    def choose(self, rows: Array) -> Array:
        """LBR's moves [rows]."""
        tables, menus = self.tables, self.tables.menus(rows, self._rules)
        stack, state = self._rules["stacks"].min(), tables.state[rows]
        ours = state["put_in"].min(axis=1)
        bet = np.minimum(state["put_in"].max(axis=1), stack)
        belief = self._belief[rows]
        # Utilities are net chips over the whole hand: the paper's, less what LBR has put in.
        utility = np.full(menus.shape, -np.inf)
        utility[:, engine.FOLD_ACTION] = np.where(bet > ours, -ours, -np.inf)
        result = np.einsum("nh,nh->n", belief, self._results[rows]) / belief.sum(axis=1)
        utility[:, engine.CALL_ACTION] = bet * result

        index, action = np.nonzero(menus > 0)
        if len(index):
            asked, amounts = rows[index], menus[index, action]
            histories = tables.histories[asked]
            histories[np.arange(len(asked)), state["steps"][index]] = amounts
            board_of = self._board_of[asked]
            probabilities, starts = self._ranges.query(histories, board_of)
            folding, called = _meet_raise(
                self._belief,
                self._results,
                asked,
                probabilities,
                starts,
                self._ranges.group_of,
                board_of,
            )
            utility[index, action] = folding * bet[index] + called * np.minimum(amounts, stack)
        return menus[np.arange(len(rows)), utility.argmax(axis=1)]


@compiled
def _narrow(
    belief: Array,
    rows: Array,
    probabilities: Array,
    starts: Array,
    group_of: Array,
    board_of: Array,
    actions: Array,
) -> None:
    """Bayes' rule. The holding that acted keeps some weight, so the total is never 0."""
    for query in range(len(rows)):
        weights, groups = belief[rows[query]], group_of[board_of[query]]
        total = 0.0
        for hole in range(len(weights)):
            weights[hole] *= probabilities[starts[query] + groups[hole], actions[query]]
            total += weights[hole]
        weights *= np.float32(1 / total)


@compiled
def _split_range(
    belief: Array,
    results: Array,
    rows: Array,
    probabilities: Array,
    starts: Array,
    group_of: Array,
    board_of: Array,
) -> tuple[Array, Array]:
    """The share of the range [n, actions] that takes each, and LBR's result summed over it."""
    chances = np.zeros((len(rows), probabilities.shape[1]))
    summed = np.zeros_like(chances)
    for query in range(len(rows)):
        row, groups = rows[query], group_of[board_of[query]]
        weights, wins = np.zeros(groups.max() + 1), np.zeros(groups.max() + 1)
        for hole in range(belief.shape[1]):
            weights[groups[hole]] += belief[row, hole]
            wins[groups[hole]] += belief[row, hole] * results[row, hole]
        total = weights.sum()
        for group in range(len(weights)):
            for action in range(chances.shape[1]):
                share = probabilities[starts[query] + group, action] / total
                chances[query, action] += share * weights[group]
                summed[query, action] += share * wins[group]
    return chances, summed


@compiled
def _meet_raise(
    belief: Array,
    results: Array,
    rows: Array,
    probabilities: Array,
    starts: Array,
    group_of: Array,
    board_of: Array,
) -> tuple[Array, Array]:
    """The share of the range that folds, and LBR's result summed over the share that does not."""
    folding, called = np.zeros(len(rows)), np.zeros(len(rows))
    for query in range(len(rows)):
        row, groups = rows[query], group_of[board_of[query]]
        total, folded, result = 0.0, 0.0, 0.0
        for hole in range(belief.shape[1]):
            weight = belief[row, hole]
            folds = weight * probabilities[starts[query] + groups[hole], engine.FOLD_ACTION]
            total += weight
            folded += folds
            result += (weight - folds) * results[row, hole]
        folding[query], called[query] = folded / total, result / total
    return folding, called
