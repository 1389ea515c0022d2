"""A hand's result with the luck taken out, in the manner of AIVAT (Burch et al., 2018).

Both policies are known, so the cards that the players held need not be. A hand is scored for all
the pairs of holdings that could have been played that way. At each decision, the value of the
action taken is then swapped for the mean value of all the actions. Those swaps have mean 0
whatever the values are, so no bias comes of them. Here an action's value is that of a showdown,
on the hand's whole board, for the chips that both have in.
"""

from collections.abc import Sequence

import numpy as np

from sparring.core.arrays import Array, distinct_rows
from sparring.core.compiled import compiled, reordered
from sparring.games.poker import cards, engine
from sparring.games.poker.policy import PokerPolicy
from sparring.games.poker.rules import Rules
from sparring.games.poker.state import Tables

_TABLES_AT_ONCE = 256


def expected_payoffs(played: Tables, players: Sequence[PokerPolicy]) -> Array:
    """Seat 0's chips [tables] in finished hands, where `players[0]` had seat `table % 2`."""
    parts = (slice(at, at + _TABLES_AT_ONCE) for at in range(0, len(played.deals), _TABLES_AT_ONCE))
    return np.concatenate(
        [
            _score(played.rules, played.deals[part], played.histories[part], players)
            for part in parts
        ]
    )


def _score(rules: Rules, deals: Array, histories: Array, players: Sequence[PokerPolicy]) -> Array:
    tables, holes = Tables(rules, deals, histories.shape[1]), cards.all_holes(rules)
    values = cards.hole_values(rules, cards.card_sets(deals[:, 2 * holes.shape[1] :]))
    order = np.argsort(values, axis=1, kind="stable")
    reach = np.repeat((values != cards.BLOCKED)[:, None], 2, axis=1).astype(np.float64)
    chips, board_of = np.zeros(len(deals)), np.zeros(len(deals), np.int64)
    for street in range(rules["streets"]):
        if not len(live := tables.live()):
            break
        boards = tables.boards(live)
        first, board_of[live] = distinct_rows(boards)
        ranges = [player.ranges(boards[first]) for player in players]
        while len(live := live[(tables.streets[live] == street) & (tables.seats[live] >= 0)]):
            whose = (tables.seats[live] + live) % 2
            for index, (player, (group_of, query)) in enumerate(zip(players, ranges, strict=True)):
                if not len(rows := live[whose == index]):
                    continue
                probabilities, starts = query(tables.histories[rows], board_of[rows])
                state, menus = tables.state[rows], tables.menus(rows, player.rules)
                moves = histories[rows, state["steps"]]
                taken = (menus == moves[:, None]).argmax(axis=1)
                plays = starts[:, None] + group_of[board_of[rows]]
                chances, edges = _weigh(
                    holes, values, order, reach, rows, state["seat"], probabilities, plays, taken
                )
                tables.play(rows, moves)
                worth = _worth(rules, state, chances, edges)
                # The last action's value is the hand's own, so there the swap leaves the mean.
                swapped = worth[np.arange(len(rows)), taken] * (tables.seats[rows] >= 0)
                chips[rows] += (1 - 2 * state["seat"]) * ((chances * worth).sum(axis=1) - swapped)
    return chips


def _worth(rules: Rules, state: Array, chances: Array, edges: Array) -> Array:
    """Each action's value [n, actions] to the seat that acts."""
    bet = np.minimum(state["put_in"].max(axis=1), rules["stacks"].min())
    worth = bet[:, None] * np.divide(edges, chances, out=np.zeros_like(edges), where=chances > 0)
    worth[:, engine.FOLD_ACTION] = -state["put_in"].min(axis=1)
    return worth


@reordered
def _weigh(
    holes: Array,
    values: Array,
    order: Array,
    reach: Array,
    rows: Array,
    seats: Array,
    probabilities: Array,
    plays: Array,
    taken: Array,
) -> tuple[Array, Array]:
    """Each action's chance [n, actions], and that times its mean showdown. Updates `reach`."""
    chances = np.zeros((len(rows), probabilities.shape[1]))
    edges = np.zeros_like(chances)
    lead = np.empty(len(holes))
    every = np.empty(len(holes))
    for index in range(len(rows)):
        row, seat = rows[index], seats[index]
        theirs = reach[row, 1 - seat]
        _showdowns(holes, values[row], order[row], theirs, lead, every)
        for hole in range(len(holes)):
            ours = reach[row, seat, hole]
            if ours > 0:
                for action in range(chances.shape[1]):
                    weight = ours * probabilities[plays[index, hole], action]
                    chances[index, action] += weight * every[hole]
                    edges[index, action] += weight * lead[hole]
                reach[row, seat, hole] = ours * probabilities[plays[index, hole], taken[index]]
        total = chances[index].sum()
        chances[index] /= total
        edges[index] /= total
    return chances, edges


@compiled
def _showdowns(
    holes: Array, values: Array, order: Array, weights: Array, lead: Array, every: Array
) -> None:
    """For each holding, the weight of those that share no card with it: of all in `every`, and in
    `lead` that of the weaker less that of the stronger."""
    by_card = np.zeros(52)
    total, start, last = 0.0, 0, holes.shape[1] - 1
    while start < len(order):
        stop = start + 1
        while stop < len(order) and values[order[stop]] == values[order[start]]:
            stop += 1
        for hole in order[start:stop]:
            lead[hole] = total - by_card[holes[hole, 0]] - last * by_card[holes[hole, last]]
        for hole in order[start:stop]:
            total += weights[hole]
            by_card[holes[hole, 0]] += weights[hole]
            by_card[holes[hole, last]] += last * weights[hole]
        # The stronger are all but those so far. A holding of two cards is itself taken away twice.
        for hole in order[start:stop]:
            shared = by_card[holes[hole, 0]] + last * (by_card[holes[hole, last]] - weights[hole])
            lead[hole] += total - shared
        start = stop
    for hole in range(len(order)):
        shared = by_card[holes[hole, 0]] + last * (by_card[holes[hole, last]] - weights[hole])
        every[hole] = max(total - shared, 0.0)
        lead[hole] -= every[hole]
