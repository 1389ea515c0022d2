"""Kuhn poker, Leduc hold'em and heads-up hold'em, no-limit and limit."""

from dataclasses import dataclass
from typing import Any, Literal

from sparring.core.errors import InputError
from sparring.core.game import Drawable
from sparring.core.settings import NoSettings, setting
from sparring.games.poker.card_features import RankView, RawView, StrengthView
from sparring.games.poker.cards import RANKS, SUITS
from sparring.games.poker.game import MAX_DECISIONS, Poker
from sparring.games.poker.notation import Notation
from sparring.games.poker.opening import draw_opening
from sparring.games.poker.policy import PokerPolicy
from sparring.games.poker.rules import Rules, holdem_rules, longest_hand, make_rules, with_bets

MAX_STACK = 10_000_000
_CARDS = "What nets see: hand strength, draws and texture, or ranks and suits"


class Kuhn(Poker):
    street_names = ("preflop",)

    def __init__(self, name: str, settings: NoSettings) -> None:
        rules = make_rules(
            ranks=3,
            suits=1,
            hole_cards=1,
            streets=1,
            blinds=(1, 1),
            stacks=(2, 2),
            max_raises=1,
            limit_bets=(1,),
        )
        super().__init__(name, settings, Notation(rules, "JQK", "", "r:K"), RankView(rules))


class Leduc(Poker):
    street_names = ("preflop", "flop")

    def __init__(self, name: str, settings: NoSettings) -> None:
        rules = make_rules(
            ranks=3,
            suits=2,
            hole_cards=1,
            streets=2,
            board_cards=(0, 1),
            blinds=(1, 1),
            stacks=(13, 13),
            max_raises=2,
            limit_bets=(2, 4),
        )
        notation = Notation(rules, "JQK", "hs", "rc/c:Kh/Qs")
        super().__init__(name, settings, notation, RankView(rules))


@dataclass(frozen=True)
class HoldemSettings:
    blinds: tuple[int, ...] = setting((50, 100), "Small and big blind", low=1)
    stacks: tuple[int, ...] = setting(
        (20_000, 20_000), "Of the small and the big blind, reset each hand", low=2, high=MAX_STACK
    )
    bets: str | tuple[float, ...] = setting(
        "B_5", "A named bet set, or fractions of the pot; all-in is added", low=0.01, high=1000
    )
    cards: Literal["strength", "raw"] = setting("strength", _CARDS)


class AnyHoldem(Poker, Drawable):
    unit = "mbb/g"
    picture = "opening"
    estimators = Poker.estimators | {"aivat": 512}

    def __init__(self, name: str, settings: Any, rules: Rules, example: str) -> None:
        notation = Notation(rules, RANKS, SUITS, example)
        view = StrengthView(rules) if settings.cards == "strength" else RawView(rules)
        super().__init__(name, settings, notation, view, 1000 / int(rules["blinds"][1]))

    def draw(self, policy: PokerPolicy, figure: Any) -> None:
        draw_opening(policy, figure)


class Holdem(AnyHoldem):
    Settings = HoldemSettings

    def __init__(self, name: str, settings: HoldemSettings) -> None:
        blinds, stacks = settings.blinds, settings.stacks
        if len(blinds) != 2 or blinds[0] > blinds[1]:
            raise InputError("game.blinds must be the small and the big blind, like [50, 100].")
        if len(stacks) != 2 or min(stacks) <= blinds[1]:
            raise InputError(f"game.stacks must be two stacks above the big blind of {blinds[1]}.")
        rules = with_bets(holdem_rules(blinds, stacks, blinds[1:]), settings.bets)
        if longest_hand(rules) > MAX_DECISIONS:
            raise InputError(
                f"With these bets and stacks a hand can last {longest_hand(rules)} decisions. "
                f"The limit is {MAX_DECISIONS}: raise the smallest bet."
            )
        super().__init__(name, settings, rules, "r300c/:AsKd/Qh7c2d")


@dataclass(frozen=True)
class LimitSettings:
    cards: Literal["strength", "raw"] = setting("strength", _CARDS)


class LimitHoldem(AnyHoldem):
    """As the Annual Computer Poker Competition played it. No stack runs out."""

    Settings = LimitSettings

    def __init__(self, name: str, settings: LimitSettings) -> None:
        rules = holdem_rules(blinds=(5, 10), stacks=(240, 240), bets=(10, 20))
        super().__init__(name, settings, rules, "rc/:AsKd/Qh7c2d")
