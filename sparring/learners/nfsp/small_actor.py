"""Self-play in a game so small that the nets can be asked about every decision beforehand.

It plays as the general actor does. But with the nets out of the loop, one kernel plays all hands.
"""

import numpy as np
import torch

from sparring.core.arrays import Array, distinct_rows, masked_softmax
from sparring.core.compiled import compiled
from sparring.core.policy import finite_outputs
from sparring.games.poker import cards, engine
from sparring.games.poker.game import Poker
from sparring.games.poker.state import Tables
from sparring.games.poker.tree import betting_tree
from sparring.learners.nfsp import values
from sparring.learners.nfsp.actor import Hands, NfspActor
from sparring.learners.nfsp.experience import AVERAGE, EXPLORING, RESPONSE
from sparring.learners.nfsp.inputs import encode
from sparring.learners.nfsp.settings import NfspSettings


class SmallGameActor(NfspActor):
    def __init__(self, game: Poker, settings: NfspSettings, device: str = "cpu") -> None:
        super().__init__(game, settings, device)
        rules, levels = game.rules, betting_tree(game.rules)
        histories, self._nodes = (np.concatenate([level[i] for level in levels]) for i in (0, 1))
        self._histories = histories
        self._children = np.zeros((len(histories), rules["actions"]), np.int64)
        starts = np.cumsum([0, *(len(level.parent) for level in levels)])
        for above, start, level in zip(starts, starts[1:], levels[1:], strict=False):
            self._children[above + level.parent, level.action] = start + np.arange(
                len(level.parent)
            )

        # Codes [card, board card, street, width], and a row of the nets for each decision.
        deck, streets = int(rules["ranks"] * rules["suits"]), int(rules["streets"])
        card, board, street = np.indices((deck, deck, streets), np.int8).reshape(3, -1)
        boards = np.where(street > 0, board, np.int8(cards.HIDDEN))[:, None][:, : streets - 1]
        self._codes = game.view.codes(card[:, None, None], boards).reshape(deck, deck, streets, -1)
        deciding = np.flatnonzero(self._nodes["seat"] != engine.NOBODY)
        node, held, shown = np.indices((len(deciding), deck, deck)).reshape(3, -1)
        codes = self._codes[held, shown, self._nodes["street"][deciding[node]]]
        first, row_of = distinct_rows(np.column_stack([node, codes]))
        self._row_of = np.zeros((len(histories), deck, deck), np.int64)
        self._row_of[deciding] = row_of.reshape(-1, deck, deck)
        recurrent = settings.net.recurrent_units > 0
        self._inputs = encode(game, histories[deciding], node[first], codes[first], recurrent)
        self._stakes = values.value_scale(rules, settings, self._inputs.tables, self._inputs.menus)

    def _play(self, responds: Array, tick: int, seed: int, rng: np.random.Generator) -> Hands:
        rules, settings, stakes = self._game.rules, self._settings, self._stakes
        tables = Tables(rules, cards.deal(rules, len(responds), seed))
        net_of = self._inputs.tables["seat"] % len(self._q)
        logits, outputs = (
            torch.stack([net(self._inputs) for net in nets]).cpu()[net_of, np.arange(len(net_of))]
            for nets in (self._average, self._q)
        )
        finite_outputs(outputs.numpy())
        chips = values.chip_values(outputs, stakes, settings.q)
        by_mode = np.stack(
            [
                masked_softmax(finite_outputs(logits.numpy()), stakes.legal),
                values.best_response(rules, chips, stakes, settings.temperature, tick),
                stakes.legal / stakes.legal.sum(axis=1, keepdims=True, dtype=np.float32),
            ]
        )
        ends, policies, modes = _play_hands(
            self._nodes["seat"].copy(),
            self._children,
            self._row_of,
            by_mode,
            tables.deals,
            responds,
            settings.epsilon.at(tick),
            rng.random((*tables.histories.shape, 2)),
        )
        self._histories.take(ends, axis=0, out=tables.histories)
        self._nodes.take(ends, out=tables.state)
        codes = self._codes[tables.deals[:, :2], tables.deals[:, -1:]].transpose(0, 2, 1, 3)
        return Hands(tables, policies, modes, np.ascontiguousarray(codes))


@compiled
def _play_hands(
    seats: Array,
    children: Array,
    row_of: Array,
    by_mode: Array,
    deals: Array,
    responds: Array,
    epsilon: float,
    noise: Array,
) -> tuple[Array, Array, Array]:
    """The node at which each hand ends, and each decision's probabilities and mode."""
    (hands, longest, _), actions = noise.shape, by_mode.shape[2]
    policies = np.empty((hands * longest, actions), np.float32)
    modes = np.empty(hands * longest, np.int8)
    ends = np.empty(hands, np.int64)
    total = 0
    for hand in range(hands):
        node = 0
        for step in range(longest):
            seat = seats[node]
            if seat == engine.NOBODY:
                break
            row = row_of[node, deals[hand, seat], deals[hand, -1]]
            own = RESPONSE if responds[hand, seat] else AVERAGE
            random = epsilon if own == RESPONSE else 0.0
            modes[total] = mode = EXPLORING if noise[hand, step, 0] < random else own
            remaining, chosen = noise[hand, step, 1], 0
            for action in range(actions):
                usual = by_mode[own, row, action]
                policies[total, action] = usual + random * (by_mode[EXPLORING, row, action] - usual)
                if remaining >= 0 and by_mode[mode, row, action] > 0:
                    remaining -= by_mode[mode, row, action]
                    chosen = action
            node, total = children[node, chosen], total + 1
        ends[hand] = node
    return ends, policies[:total], modes[:total]
