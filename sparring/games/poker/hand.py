"""One hand in words, for a person to play or to read."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.notation import Session
from sparring.games.poker import cards, engine
from sparring.games.poker.notation import Notation

_WORDS = {"fold": "f", "check": "k", "call": "c", "raise": "r", "raiseto": "r"}
_WORDS |= {"bet": "r", "b": "r", "allin": "a", "all-in": "a"}


class Hand(Session):
    def __init__(
        self,
        notation: Notation,
        streets: Sequence[str],
        deal: Array,
        ask: Callable[[Any, str], dict[str, float]] | None = None,
    ) -> None:
        """Without `ask`, the hand is only to be read."""
        self._ask = ask
        self._notation = notation
        self._rules = notation.rules
        self._streets = streets
        self._deal = deal
        self._tables = engine.new_table(self._rules)
        self._table = self._tables[0]
        self._betting = ""

    @property
    def seat(self) -> int | None:
        return None if self._table["seat"] == engine.NOBODY else int(self._table["seat"])

    def position(self) -> str:
        known = [self._hole(self.seat or 0), *self._board()]
        return f"{self._betting}:{'/'.join(map(''.join, known))}"

    def advice(self, policy: Any) -> dict[str, float]:
        assert self._ask is not None
        return self._ask(policy, self.position())

    def table(self, seat: int, names: Sequence[str]) -> dict[str, Any]:
        rules, over, put_in = self._rules, self.seat is None, self._table["put_in"].tolist()
        shown, no_limit = over and self._table["folded"] == engine.NOBODY, not rules["max_raises"]
        players = [
            {
                "name": name,
                "hole": [card if shown or each == seat else None for card in self._hole(each)],
                "put_in": put_in[each],
                "behind": int(rules["stacks"][each]) - put_in[each] if no_limit else None,
            }
            for each, name in enumerate(names)
        ]
        bounds = (0, 0) if over else engine.raise_bounds(rules, self._table)
        return {
            "kind": "poker",
            "street": "showdown" if shown else self._streets[self._table["street"]],
            "pot": 2 * min(put_in) if over else sum(put_in),
            "board": [card for group in self._board() for card in group],
            "players": players,
            "raise": bounds if bounds[0] < bounds[1] else None,
        }

    def show(self, seat: int, names: Sequence[str]) -> str:
        table, hidden = self.table(seat, names), "?" * len(self._notation.card_names[0])
        board = f"   board {' '.join(table['board'])}" if table["board"] else ""
        lines = [f"{table['street']}   pot {table['pot']:,}{board}"]
        for each in table["players"]:
            hole = " ".join(card or hidden for card in each["hole"])
            line = f"  {each['name']:<{max(map(len, names))}}  {hole}   put in {each['put_in']:,}"
            lines.append(line if each["behind"] is None else f"{line}, {each['behind']:,} behind")
        return "\n".join(lines)

    def moves(self) -> list[str]:
        menu = engine.menus_at(self._rules, self._tables, np.arange(1))[0].tolist()
        return [self._notation.move_name(move) for move in menu if move != engine.NO_MOVE]

    def choices(self) -> str:
        least, most = engine.raise_bounds(self._rules, self._table)
        keys = ("f", "c") if self._to_call() else ("c",)
        offered = [f"{key} {self.describe(key)}" for key in keys]
        if most and self._rules["max_raises"]:
            offered.append(f"r {self.describe('r')}")
        elif most:
            offered += [f"r N raise to N ({least:,} to {most:,})", "a all-in"]
        return ", ".join(offered)

    def describe(self, action: str) -> str:
        if action == "f":
            return "fold"
        if action == "c":
            return f"call {self._to_call():,}" if self._to_call() else "check"
        least, most = engine.raise_bounds(self._rules, self._table)
        amount = int(action[1:] or least)
        all_in = amount == most and not self._rules["max_raises"]
        return f"{'all-in for' if all_in else 'raise to'} {amount:,}"

    def play(self, typed: str) -> str:
        least, most = engine.raise_bounds(self._rules, self._table)
        found = re.fullmatch(r"([a-z-]+)([0-9]{0,9})", re.sub(r"[\s,]", "", typed.lower()))
        key, amount = (_WORDS.get(found[1], found[1]), found[2]) if found else ("", "")
        if key == "k" and self._to_call():
            raise InputError(f"You cannot check: it is {self._to_call():,} to call.")
        if key == "a" and not amount and not self._rules["max_raises"]:
            key, amount = ("r", str(most)) if most else ("c", "")
        key = "c" if key == "k" else key
        if key == "r" and self._rules["max_raises"] and int(amount or least) == least:
            amount = ""
        if key not in ("f", "c", "r") or (
            key != "r" and int(amount or self._to_call()) != self._to_call()
        ):
            raise InputError("That is not a move.")
        word = key + amount if key == "r" else key
        words, street = self.describe(word), int(self._table["street"])
        try:
            move = self._notation.play(self._table, word)
        except InputError as error:
            raise InputError(f"Not now: {error}.") from None
        self._betting += self._notation.move_name(move) + "/" * int(self._table["street"] - street)
        return words

    def result(self, seat: int) -> float:
        chips = engine.payoffs(self._tables, cards.showdowns(self._rules, self._deal[None]))[0]
        return float(chips) * (1 - 2 * seat) + 0.0

    def transcript(self, moves: Sequence[int]) -> str:
        for move in moves:
            self.play(self._notation.move_name(move))
        holes = " v ".join("".join(self._hole(seat)) for seat in range(2))
        board = "/".join(map("".join, self._board()))
        board = f"board {board}" if board else ""
        most = int(self._rules["board_cards"].max())
        width = most and 2 * most + int(self._rules["streets"]) + 6
        return f"{holes}   {board:<{width}}{self._betting:<12} first seat {self.result(0):+,.0f}"

    def _to_call(self) -> int:
        seat, put_in = self._table["seat"], self._table["put_in"]
        return int(min(put_in[1 - seat], self._rules["stacks"][seat]) - put_in[seat])

    def _hole(self, seat: int) -> list[str]:
        size = self._rules["hole_cards"]
        return [self._notation.card_names[card] for card in self._deal[seat * size :][:size]]

    def _board(self) -> list[list[str]]:
        """The cards of each street so far; after an all-in that was called, of every street."""
        shown = self.seat is None and self._table["folded"] == engine.NOBODY
        ends = self._rules["board_cards"][
            : self._rules["streets"] if shown else self._table["street"] + 1
        ]
        names = [
            self._notation.card_names[card] for card in self._deal[2 * self._rules["hole_cards"] :]
        ]
        return [names[begin:end] for begin, end in itertools.pairwise(ends)]
