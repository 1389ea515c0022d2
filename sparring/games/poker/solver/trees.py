"""One street's betting as flat arrays. A node comes after its parent, and siblings lie together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.games.poker import engine
from sparring.games.poker.rules import Rules

# What a node is, if no seat acts there. After NEXT_STREET more cards come.
FOLDED, SHOWDOWN, NEXT_STREET, GIVEN = -1, -2, -3, -4
MAX_NODES = 200_000

# Which of the moves [n, actions] at some tables [n] are kept.
Pruning = Callable[[Array, Array], Array]


class Tree(NamedTuple):
    """Each is [nodes] unless it says otherwise. The roots come first."""

    seat: Array
    first_child: Array
    children: Array
    move: Array  # that leads to it
    stake: Array  # the chips that both have in, which a fold makes negative for seat 0
    # [2, nodes]: for each seat, the nearest node at or above it that its own move leads to, or the
    # root. That one's row holds the seat's reach.
    source: Array
    # How likely a trembling hand is to make the move, where 1 is as likely as a check.
    slip: Array

    def nodes(self, kind: int) -> Array:
        return np.flatnonzero(self.seat == kind)

    def below(self, node: int) -> slice:
        return slice(self.first_child[node], self.first_child[node] + self.children[node])


def street_tree(
    rules: Rules, roots: Array, last: bool, prune: Pruning | None = None, extra: int = 0
) -> tuple[Tree, Array]:
    """From `roots` [n, moves] to the end of their street, with each node's history. After the
    `last` one comes the showdown.

    With an `extra` bet, the root offers only that, or a node that is worth what is GIVEN.
    """
    tables = engine.replay(rules, roots)
    # A root at which both are all-in stays on the street before.
    street, count = tables["street"].max(), len(roots)
    histories, source = roots, np.tile(np.arange(count), (2, 1))
    moves, slips = np.zeros(count, np.int32), np.ones(count)
    levels: list[tuple[Array, ...]] = []
    while len(histories):
        ended = SHOWDOWN if last else NEXT_STREET
        goes_on = (tables["seat"] != engine.NOBODY) & (tables["street"] == street)
        seats = np.where(goes_on, tables["seat"], np.where(tables["folded"] < 0, ended, FOLDED))
        menus = engine.menus_at(rules, tables, np.arange(len(tables)))
        if prune:
            menus *= prune(tables, menus)
        if extra and not levels:
            menus = np.array([[engine.CALL, extra]], np.int32)
        elif extra and len(levels) == 1:
            seats[0] = GIVEN
        parent, action = np.nonzero(menus * (seats >= 0)[:, None])
        children = np.bincount(parent, minlength=len(seats))
        matched = tables["put_in"].min(axis=1)
        stakes = np.where(tables["folded"] == 0, -matched, matched)
        first = count + np.cumsum(children) - children
        levels.append((seats, first, children, moves, stakes, source.T, slips, histories))

        moves, source = menus[parent, action], source[:, parent]
        source[seats[parent], np.arange(len(parent))] = count + np.arange(len(parent))
        # A slip into a huge bet would otherwise cost far more than the pot.
        bets = tables["put_in"].max(axis=1)[parent]
        slips = bets / np.maximum(moves, bets)
        histories = np.pad(histories[parent], [(0, 0), (0, 1)])
        histories[np.arange(len(parent)), tables["steps"][parent]] = moves
        tables, count = engine.replay(rules, histories), count + len(parent)
        if count > MAX_NODES:
            raise InputError(f"One street's betting has over {MAX_NODES:,} nodes. Use fewer bets.")
    *columns, lines = zip(*levels, strict=True)
    seats, first, children, moves, stakes, source, slips = map(np.concatenate, columns)
    widest = lines[-1].shape[1]
    padded = [np.pad(each, [(0, 0), (0, widest - each.shape[1])]) for each in lines]
    stakes, slips = stakes.astype(np.float32), slips.astype(np.float32)
    tree = Tree(seats.astype(int), first, children, moves, stakes, source.T.copy(), slips)
    return tree, np.concatenate(padded)
