"""The betting that a table tells apart, as a graph.

Two histories are one state if the same chips are in, the same seat is to act, and the earlier
streets look alike as far as they are remembered. Amounts are never rounded, so the graph is exact.
"""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array, distinct_rows
from sparring.core.compiled import compiled
from sparring.core.errors import InputError
from sparring.games.poker import engine
from sparring.games.poker.rules import MAX_STREETS, PARTS, Rules, longest_hand
from sparring.learners.cfr.settings import Abstraction

MAX_STATES = 300_000
# The columns of a state's key.
STREET, SEAT, FACING, MEMORY, RAISES, OURS, BET = range(7)
# Where an edge leads if not to a state.
FOLDED, SHOWDOWN = -1, -2
_RAISES_APART = 2


class Graph(NamedTuple):
    """State 0 is the first. State s has the edges from `first_edge[s]` to `first_edge[s + 1]`."""

    keys: Array  # [states, 7]
    first_edge: Array  # [states + 1]
    action: Array  # [edges]
    target: Array  # [edges]
    stake: Array  # [edges]: the chips that both have in once it is taken


@compiled
def state_keys(rules: Rules, histories: Array, memory: Array) -> Array:
    keys = np.zeros((len(histories), 7), np.int32)
    scratch, lines = np.empty(1, engine.TABLE), np.empty((MAX_STREETS, 2), np.int64)
    for row in range(len(histories)):
        table = scratch[0]
        engine.start(rules, table)
        lines[:] = 0
        for move in histories[row]:
            if move > 0:
                lines[table.street, 0] += 1
                lines[table.street, 1] = table.seat
            if not engine.play(rules, table, move):
                break
        remembered = 0
        for back in range(min(table.street, len(memory))):
            raises = min(lines[table.street - 1 - back, 0], memory[back])
            line = 2 * raises - lines[table.street - 1 - back, 1] if raises else 0
            remembered = remembered * (2 * memory[back] + 1) + line
        seat = max(table.seat, 0)
        ours, bet = table.put_in[seat], min(table.put_in[1 - seat], rules.stacks[seat])
        # In limit, the count decides whether a raise is left.
        raises = min(table.street_raises, rules.max_raises or _RAISES_APART)
        key = keys[row]
        key[STREET], key[SEAT], key[FACING] = table.street, seat, bet > ours
        key[MEMORY] = remembered
        key[RAISES], key[OURS], key[BET] = raises, ours, bet
    return keys


def betting_graph(rules: Rules, settings: Abstraction) -> Graph:
    memory = np.array(settings.memory, np.int64)
    against_a_bet = _raise_actions(rules, settings)
    histories = np.zeros((1, longest_hand(rules)), np.int32)
    keys = state_keys(rules, histories, memory)
    levels: list[tuple[Array, ...]] = []
    while len(histories):
        tables = engine.replay(rules, histories)
        menus = engine.menus_at(rules, tables, np.arange(len(tables)))
        menus[tables["street_raises"] > 0] *= against_a_bet
        source, action = np.nonzero(menus)
        after = histories[source]
        after[:, len(levels)] = menus[source, action]
        reached = engine.replay(rules, after)
        target = np.where(reached["folded"] == engine.NOBODY, SHOWDOWN, FOLDED)
        live, known = np.flatnonzero(reached["seat"] != engine.NOBODY), len(keys)
        keys = np.concatenate([keys, state_keys(rules, after[live], memory)])
        first, inverse = distinct_rows(keys)
        keys, target[live] = keys[first], inverse[known:]
        histories = after[live[first[known:] - known]]
        levels.append((np.bincount(source), action, target, reached["put_in"].min(axis=1)))
        if len(keys) > MAX_STATES:
            raise InputError(
                f"This betting has over {MAX_STATES:,} states. Use fewer game.bets, or less "
                "learner.abstraction.memory or raises."
            )
    counts, action, target, stake = map(np.concatenate, zip(*levels, strict=True))
    return Graph(keys, np.cumsum([0, *counts]), action, target, stake.astype(np.float32))


def _raise_actions(rules: Rules, settings: Abstraction) -> Array:
    sizes = rules["sizes"][: rules["actions"] - 3]
    wanted = [round(fraction * PARTS) for fraction in settings.raises]
    missing = sorted(set(wanted) - set(sizes.tolist()))
    if missing:
        raise InputError(
            f"learner.abstraction.raises has {missing[0] / PARTS:g}, which is not in game.bets."
        )
    return np.array([1, 1, *(np.isin(sizes, wanted) | (not wanted)), 1], np.int32)
