"""Plays a logged hand through the engine, which counts in whole numbers of its smallest coin."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np

from sparring.games.poker import cards, engine
from sparring.games.poker.cards import CARD_NAMES
from sparring.games.poker.histories.logged import Event, LoggedHand, ParseError, Unplayable
from sparring.games.poker.rules import holdem_rules

MOST_COINS = 10**9
_MOST_PLACES = 6
_STREETS = ("flop", "turn", "river")


class Decision(NamedTuple):
    line: int
    seat: int
    street: int
    move: int


class Referee:
    def __init__(self, hand: LoggedHand) -> None:
        self.hand = hand
        self.decisions: list[Decision] = []
        amounts = [*hand.blinds, *hand.antes, *hand.bets, *hand.stacks]
        amounts += [event.amount for event in hand.events if event.amount]
        places = [
            -int(each.normalize().as_tuple().exponent) for each in amounts if each.is_finite()
        ]
        if max(places) > _MOST_PLACES:
            raise Unplayable(hand.line, f"an amount has more than {_MOST_PLACES} decimal places")
        self.coin = Decimal(10) ** -max(0, *places)
        blinds, bets = (list(map(self._coins, each)) for each in (hand.blinds, hand.bets))
        self._antes = list(map(self._coins, hand.antes))
        stacks = [self._coins(stack) if stack.is_finite() else MOST_COINS for stack in hand.stacks]
        stacks = [stack - ante for stack, ante in zip(stacks, self._antes, strict=True)]
        if min(*stacks, *bets, blinds[1]) <= 0 or blinds[0] > blinds[1]:
            raise Unplayable(
                hand.line, "it needs a small and a big blind, bets, and stacks above any ante"
            )
        self.rules = holdem_rules(blinds, stacks, bets, hand.most_bets or MOST_COINS)
        # With equal blinds, PHH has the big blind open.
        self.rules["first_seat"][0] = hand.raises_by_street and blinds[0] == blinds[1]
        self._state = engine.new_table(self.rules)
        self._table = self._state[0]
        self._street_began = 0
        self.holes: list[list[int]] = [[], []]
        self.board: list[int] = []
        self._mucked: list[int] = []
        self._shown: list[int] = []

    def play(self) -> tuple[Decimal, Decimal]:
        """The payoffs by seat. Raises a ParseError at the first thing that breaks a rule."""
        for event in self.hand.events:
            if event.kind == "board":
                self._deal_board(event)
            elif event.kind in ("hole", "show", "muck"):
                self._hold(event)
            else:
                self._bet(event)
        result = self._result()
        antes = self._antes
        won = Decimal(int(self._table["put_in"].min()) * result)
        won += Decimal(sum(antes) * (1 + result)) / 2 - antes[0]
        return won * self.coin, -won * self.coin

    def _coins(self, amount: Decimal, line: int = 0) -> int:
        if amount > MOST_COINS * self.coin:
            raise Unplayable(
                line or self.hand.line, f"{amount} is over {MOST_COINS * self.coin:,f}, the limit"
            )
        return int(amount / self.coin)

    def _take(self, new: list[int], line: int) -> None:
        seen = [*self.holes[0], *self.holes[1], *self.board, *new]
        for card in new:
            if card != cards.HIDDEN and seen.count(card) > 1:
                raise ParseError(line, f"{CARD_NAMES[card]} is dealt twice")

    def _hold(self, event: Event) -> None:
        assert event.seat is not None
        held = self.holes[event.seat]
        dealing = event.kind == "hole"
        # Cards are dealt before the betting, and shown after it.
        in_turn = not self.decisions if dealing else self._table["seat"] == engine.NOBODY
        if not in_turn:
            raise ParseError(event.line, f"{event.text!r} is out of turn")
        known = [card for card in held if card != cards.HIDDEN]
        new = [card for card in event.cards if dealing or card not in (cards.HIDDEN, *known)]
        self._take(new, event.line)
        if dealing:
            held += new
        elif len(known + new) > 2:
            raise ParseError(event.line, f"{event.text!r} shows cards that were not dealt")
        else:
            held[:] = [*known, *new, cards.HIDDEN, cards.HIDDEN][:2]
            (self._mucked if event.kind == "muck" else self._shown).append(event.seat)

    def _require_holdings(self, line: int) -> None:
        for count in {len(held) for held in self.holes} - {2}:
            game = {1: ", as in Kuhn or Leduc", 4: ", as in Omaha"}.get(count, "")
            kind = Unplayable if game and len(self.holes[0]) == len(self.holes[1]) else ParseError
            raise kind(line, f"a player holds {count} cards{game}, and hold'em has 2")

    def _cards_due(self) -> int:
        shown = self._table["seat"] == engine.NOBODY and self._table["folded"] == engine.NOBODY
        return int(self.rules["board_cards"][-1 if shown else self._table["street"]])

    def _deal_board(self, event: Event) -> None:
        if len(self.board) + len(event.cards) > self._cards_due():
            raise ParseError(event.line, f"{event.text!r} deals board cards that are not due")
        self._take(list(event.cards), event.line)
        self.board += event.cards

    def _bet(self, event: Event) -> None:
        self._require_holdings(event.line)
        table = self._table
        seat = int(self._table["seat"])
        street = int(self._table["street"])
        least, most = engine.raise_bounds(self.rules, table) if seat != engine.NOBODY else (0, 0)
        base = self._street_began if self.hand.raises_by_street else 0
        move = {"fold": engine.FOLD, "call": engine.CALL}.get(event.kind, least)
        if event.amount is not None:
            move = base + max(self._coins(event.amount, event.line), -base)
        if seat == engine.NOBODY:
            # Some logs have the players check down after an all-in.
            if event.kind == "call" and table["put_in"].min() >= self.rules["stacks"].min():
                return
            why = "the betting is over"
        elif len(self.board) < self._cards_due():
            why = f"the {_STREETS[street - 1]} must be dealt first"
        elif event.seat not in (None, seat):
            why = f"it is the turn of p{2 - seat}"
        elif event.kind == "raise" and event.amount is None and not self.rules["max_raises"]:
            why = "a raise in no-limit needs its amount"
        elif engine.play(self.rules, table, move):
            self.decisions.append(Decision(event.line, seat, street, move))
            if table["street"] != street:
                self._street_began = int(table["put_in"][0])
            return
        elif event.kind == "fold":
            raise Unplayable(event.line, "in Sparring, a player who can check may not fold")
        else:
            low, high = (f"{(each - base) * self.coin:,f}" for each in (least, most))
            allowed = f"between {low} and {high}" if least < most else low
            why = f"a raise must be to {allowed}" if most else "no raise is left"
        raise ParseError(event.line, f"{event.text!r} is illegal: {why}")

    def _result(self) -> int:
        """Seat 0's: 1, 0 or -1."""
        line = self.hand.events[-1].line if self.hand.events else self.hand.line
        self._require_holdings(line)
        if self._table["seat"] != engine.NOBODY:
            raise ParseError(line, "the hand stops before its betting is over")
        if self._table["folded"] != engine.NOBODY:
            return 2 * int(self._table["folded"]) - 1
        unseen = [seat for seat, held in enumerate(self.holes) if cards.HIDDEN in held]
        # A player who shows only part of a holding gives it up, if the other's is seen.
        if gave_up := self._mucked or [seat for seat in self._shown if unseen == [seat]]:
            return 2 * gave_up[0] - 1
        deal = [*self.holes[0], *self.holes[1], *self.board]
        if len(deal) < 9:
            raise ParseError(line, "the showdown needs five board cards")
        if cards.HIDDEN in deal:
            raise Unplayable(line, "the showdown needs cards that the file hides")
        return int(cards.showdowns(self.rules, np.array([deal], np.int8))[0])
