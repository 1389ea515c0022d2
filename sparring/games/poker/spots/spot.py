"""A spot, checked, and its solution."""

import math
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.settings import validate
from sparring.games.poker import cards, engine
from sparring.games.poker.chart import draw_chart
from sparring.games.poker.rules import make_rules, with_bets
from sparring.games.poker.solver.games import ExactGame
from sparring.games.poker.solver.solver import average_strategy
from sparring.games.poker.solver.trees import NEXT_STREET, Tree
from sparring.games.poker.spots.ranges import HOLDING_NAMES, read_cards, read_range

MAX_CHIPS, MAX_ITERATIONS = 10_000_000, 20_000
SEATS = ("OOP", "IP")
_BIG_BLIND = 100
# Three times as many still fit in 32 bits.
_MOST_UNITS = 1 << 29


class Spot:
    """OOP is seat 0. Inside, amounts are whole numbers of `1 / scale` chips."""

    def __init__(
        self,
        board: Any,
        pot: Any,
        stack: Any,
        bets: Any,
        oop_range: Any,
        ip_range: Any,
        big_blind: Any = None,
    ) -> None:
        listed = isinstance(board, list | tuple)
        self.board = _named("board", read_cards, "".join(map(str, board)) if listed else str(board))
        if len(self.board) not in (4, 5):
            raise InputError(f"board has {len(self.board)} cards. A turn has 4, and a river 5.")
        self.pot = validate(float, pot, "pot", 1, MAX_CHIPS)
        stack = validate(float, stack, "stack", 0.01, MAX_CHIPS)
        if big_blind is None:
            # No pot is smaller than two big blinds, so a small number counts those.
            big_blind = 1 if self.pot < 2 * _BIG_BLIND else _BIG_BLIND
        big_blind = validate(float, big_blind, "big_blind", 0.01, MAX_CHIPS)
        self.scale = math.ceil(_BIG_BLIND / big_blind)
        halves = 1 + round(self.pot * self.scale) % 2
        self.scale *= halves
        if (self.pot + stack) * self.scale > _MOST_UNITS:
            raise InputError(f"The pot and the stack are too many big blinds of {big_blind:g}.")
        each = round(self.pot * self.scale) // 2
        rules = make_rules(
            ranks=13,
            suits=4,
            hole_cards=2,
            streets=6 - len(self.board),
            board_cards=range(len(self.board), 6),
            blinds=[each] * 2,
            stacks=[each + max(1, round(stack * self.scale))] * 2,
            limit_bets=[round(big_blind * self.scale)] * 2,
        )
        bets = validate(tuple[float, ...], bets, "bets", 0.01, 1000)
        self.rules = with_bets(rules, bets)
        self.note = ""
        if min(bets, default=1) * self.pot < big_blind:
            self.note = (
                f"Bets are at least the big blind, {big_blind:g}. Set big_blind to change it."
            )
        self.board_set = cards.board_set(self.board)
        sets = cards.card_sets(cards.all_holes(rules))
        ranges = []
        for name, given in (("oop_range", oop_range), ("ip_range", ip_range)):
            weights = _named(name, read_range, given) * (sets & self.board_set == 0)
            if not weights.any():
                raise InputError(f"{name} has no holding that is possible on this board.")
            ranges.append(weights / weights.max())
        self.ranges = np.array(ranges)
        if (sets[ranges[0] > 0, None] & sets[ranges[1] > 0]).all():
            raise InputError("Every holding of oop_range shares a card with each of ip_range.")

    def solve(
        self,
        accuracy: float | None = None,
        show: Callable[[str], None] = lambda text: None,
        line: str = "",
    ) -> "SolvedSpot":
        """To an exploitability of `accuracy` percent of the pot. A `line` that is not in the tree
        is refused first."""
        if accuracy is None:
            accuracy = 0.1 if len(self.board) == 5 else 0.5
        accuracy = validate(float, accuracy, "accuracy", 0.001, 100)
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            # The kernels are loaded, or compiled, before the clock starts.
            tiny = ExactGame(with_bets(self.rules, []), self.board_set, self.ranges)
            tiny.solver.best_responses()
            started = time.monotonic()
            game = ExactGame(self.rules, self.board_set, self.ranges, threads, memory / 2)
            if line:
                SolvedSpot(self, game, np.zeros(2), 0).strategy(line)
            while True:
                game.solver.iterate(10 + game.solver.iterations // 20)
                won = game.solver.best_responses() / self.scale
                reached = 100 * won.mean() / self.pot
                show(f"exploitability {reached:.3g}% of the pot")
                if reached <= accuracy or game.solver.iterations >= MAX_ITERATIONS:
                    if game.run_outs:
                        game.run_outs.finish()
                    return SolvedSpot(self, game, won, time.monotonic() - started)


class SolvedSpot:
    """A `line` is the betting from the spot on, like `cr4000`. After the turn's comes the river's
    card between slashes, as in `cc/Kd/r4000`. A raise is to an amount over the whole hand."""

    def __init__(self, spot: Spot, game: ExactGame, won: Array, seconds: float) -> None:
        self._spot = spot
        self._game = game
        # OOP's chips, with the pot as winnings. The true value is within the exploitability of it.
        self.value = float(spot.pot + won[0] - won[1]) / 2
        self.exploitability = max(0.0, float(won.mean()))
        self.iterations = game.solver.iterations
        self.seconds = seconds

    def strategy(self, line: str = "") -> dict[str, dict[str, float]]:
        """Each move's probability, for each holding in the range of the seat to act."""
        seat, moves, chances, _ = self._decision(line)
        held = np.flatnonzero(chances.any(axis=1) & (self._spot.ranges[seat] > 0))
        return {
            HOLDING_NAMES[at]: dict(zip(moves, chances[at].tolist(), strict=True)) for at in held
        }

    def frequencies(self, line: str = "") -> dict[str, float]:
        """The same for the whole range, as far as it gets there."""
        _, moves, chances, reach = self._decision(line)
        return dict(zip(moves, (reach @ chances / reach.sum()).tolist(), strict=True))

    def draw(self, figure: Any, line: str = "") -> None:
        """The 13 x 13 chart, on an empty Matplotlib figure."""
        seat, moves, chances, reach = self._decision(line)
        board = " ".join(cards.CARD_NAMES[card] for card in self._spot.board)
        words = {"f": "fold", "c": "call" if "f" in moves else "check"}
        # Players count a bet by the street, and a line over the whole hand.
        turn = re.findall(r"r([0-9.]+)", line.lower().partition("/")[0]) if "/" in line else []
        before, verb = (
            float(turn[-1]) if turn else self._spot.pot / 2,
            "raise to" if "f" in moves else "bet",
        )
        names = [words.get(m) or f"{verb} {float(m[1:]) - before:.10g} ({m})" for m in moves]
        title = f"{SEATS[seat]} on {board}" + (f", after {line}" if line else "")
        draw_chart(figure, chances, reach, names, title)

    def _decision(self, line: str) -> tuple[int, list[str], Array, Array]:
        """The seat, its moves, their chances [all holes, moves], and its reach [all holes]."""
        game, solver = self._game, self._game.solver
        betting, *later = "".join(line.split()).split("/")
        tree, sums, holdings = solver.tree, solver.sums, game.holdings
        node = self._follow(tree, 0, betting)
        if later:
            card = read_cards(later[0])
            if not game.run_outs or tree.seat[node] != NEXT_STREET or len(later) > 2:
                raise InputError(f'In "{line}", a card can only follow the end of the turn.')
            if len(card) != 1 or card[0] not in game.cards:
                raise InputError(
                    f'In "{line}", the river must be one card that is not on the board.'
                )
            at = int(np.searchsorted(game.cards, card[0]))
            order = game.later_ranking.order[at, : game.later_ranking.widths[at]]
            root = int(np.searchsorted(tree.nodes(NEXT_STREET), node))
            tree, sums, holdings = game.run_outs.tree, game.run_outs.sums[at], holdings[order]
            node = self._follow(tree, root, "".join(later[1:]))
        if (seat := int(tree.seat[node])) < 0:
            raise InputError(f'Nobody is to act after "{line}". A river follows as in cc/Kd/.')
        chances, reach = np.zeros((1326, tree.children[node])), np.zeros(1326)
        chances[holdings] = average_strategy(sums[tree.below(node)]).T
        reach[holdings] = sums[tree.below(node)].sum(axis=0) + 1e-30
        return seat, self._names(tree, node), chances, reach / reach.max()

    def _follow(self, tree: Tree, node: int, betting: str) -> int:
        for word in re.findall(r"r[0-9.]*|.", betting.lower()):
            if word not in (moves := self._names(tree, node)):
                offered = ", ".join(moves) or "none"
                raise InputError(f'"{word}" is not in the tree there. The moves are: {offered}.')
            node = tree.first_child[node] + moves.index(word)
        return node

    def _names(self, tree: Tree, node: int) -> list[str]:
        names = {engine.FOLD: "f", engine.CALL: "c"}
        moves = tree.move[tree.below(node)].tolist()
        return [names.get(move) or f"r{move / self._spot.scale:.10g}" for move in moves]


def _named(key: str, read: Callable[[Any], Any], given: Any) -> Any:
    try:
        return read(given)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
