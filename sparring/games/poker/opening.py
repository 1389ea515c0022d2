"""The small blind's first move with each holding."""

from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.games.poker import cards, engine
from sparring.games.poker.chart import draw_chart
from sparring.games.poker.policy import PokerPolicy


def opening(policy: PokerPolicy) -> tuple[Array, Array]:
    """The menu [actions], and the chances [all holes, actions]."""
    holes = cards.all_holes(policy.rules)
    start = np.zeros((len(holes), 1), np.int32)
    chances = policy.strategy(start, holes, np.full((len(holes), 5), cards.HIDDEN, np.int8))
    menu = engine.menus_at(policy.rules, engine.replay(policy.rules, start[:1]), np.arange(1))[0]
    return menu, chances


def draw_opening(policy: PokerPolicy, figure: Any) -> None:
    menu, chances = opening(policy)
    shown = (menu != engine.NO_MOVE) | (np.arange(len(menu)) < engine.FIRST_RAISE)
    blind = int(policy.rules["blinds"][1])
    names = [
        "fold",
        "call",
        *(f"raise to {move / blind:g} bb" for move in menu[shown][2:].tolist()),
    ]
    draw_chart(figure, chances[:, shown], np.ones(len(chances)), names, "The small blind's opening")
