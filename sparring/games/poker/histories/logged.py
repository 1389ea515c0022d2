"""A hand as a file tells it, whatever the file's format, before any rule is checked."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NamedTuple

from sparring.games.poker.cards import CARD_NAMES, HIDDEN

# In a heads-up hand, both formats list the big blind first. That is the engine's seat 1.
SEATS = (1, 0)


class ParseError(Exception):
    def __init__(self, line: int | None, problem: str) -> None:
        super().__init__(f", line {line:,}: {problem}." if line else f": {problem}.")
        self.problem = problem


class Unplayable(ParseError):
    """The hand may be sound poker, but the engine cannot play it. The file's others still count."""


class LeftOut(NamedTuple):
    line: int
    name: str
    why: Unplayable


class Event(NamedTuple):
    line: int
    text: str
    kind: Literal["hole", "board", "fold", "call", "raise", "show", "muck"]
    # None where the file leaves it to the rules.
    seat: int | None = None
    cards: tuple[int, ...] = ()
    amount: Decimal | None = None


@dataclass(frozen=True)
class LoggedHand:
    """`players` and `payoffs` are in the file's order, and the other pairs by seat."""

    line: int
    name: str
    players: tuple[str, ...]
    blinds: tuple[Decimal, ...]
    stacks: tuple[Decimal, ...]
    # The least bet in no-limit; the small and the big bet in limit.
    bets: tuple[Decimal, ...]
    events: list[Event]
    # PHH counts a raise over its street, and ACPC over the whole hand.
    raises_by_street: bool
    antes: tuple[Decimal, ...] = (Decimal(0), Decimal(0))
    # In limit. None leaves it open, as card rooms do heads-up.
    most_bets: int | None = None
    payoffs: tuple[Decimal, ...] | None = None
    # The file's fields that had no part in the replay.
    ignored: tuple[str, ...] = ()


def read_cards(text: str, line: int) -> tuple[int, ...]:
    names = [text[at : at + 2] for at in range(0, len(text), 2)]
    for name in names:
        if name.capitalize() not in CARD_NAMES and not ("?" in name and len(name) == 2):
            raise ParseError(line, f"{name!r} is not a card")
    return tuple(HIDDEN if "?" in name else CARD_NAMES.index(name.capitalize()) for name in names)


def write_cards(cards: list[int]) -> str:
    return "".join(CARD_NAMES[card] for card in cards)


def not_heads_up(line: int, players: int) -> ParseError:
    problem = (
        f"this hand has {players} {'player' if players == 1 else 'players'}, and Sparring plays 2"
    )
    # With fewer than two, it is a mistake in the file and no other game.
    return Unplayable(line, problem) if players > 2 else ParseError(line, problem)
