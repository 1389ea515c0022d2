"""From a Q net's outputs to chips, and from chips to the best response."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.arrays import masked_softmax
from sparring.games.poker.engine import NO_MOVE
from sparring.games.poker.rules import Rules
from sparring.interfaces import Array
from sparring.learners.nfsp.settings import NfspSettings, QSettings


class Stakes(NamedTuple):
    """An action's value in chips is `offset + unit * the net's value`."""

    offset: Array  # [n, 1]
    unit: Array  # [n, actions]
    pot: Array  # [n, 1], after a call
    legal: Array  # [n, actions]


def stakes_at(rules: Rules, settings: QSettings, tables: Array, menus: Array) -> Stakes:
    put_in, stack = tables["put_in"].astype(np.float32), np.float32(rules["stacks"].min())
    first, second = put_in[:, :1], put_in[:, 1:]
    bet = np.minimum(np.maximum(first, second), stack)
    if settings.scale == "stack":
        unit = np.full(menus.shape, rules["stacks"].mean() / 5, np.float32)
        return Stakes(np.zeros_like(bet), unit, 2 * bet, menus != NO_MOVE)
    # With deep stacks, one unit for all pots would drown the small ones in the noise of the
    # large. Chips already put in are known, so the net need not learn them.
    risk = np.clip(menus.astype(np.float32), bet, stack)
    return Stakes(-np.minimum(first, second), 2 * np.sqrt(bet * risk), 2 * bet, menus != NO_MOVE)


def action_values(outputs: Tensor, legal: Array, dueling: bool) -> Tensor:
    """Values [n, actions] from outputs [n, actions + 1], of which the last is the state's."""
    advantages = outputs[:, :-1]
    if not dueling:
        return advantages
    share = torch.from_numpy(legal / legal.sum(axis=1, keepdims=True, dtype=np.float32))
    centre = (advantages * share.to(outputs.device)).sum(dim=1, keepdim=True)
    return advantages + (outputs[:, -1:] - centre)


def chip_values(outputs: Tensor, stakes: Stakes, dueling: bool) -> Array:
    return stakes.offset + stakes.unit * action_values(outputs, stakes.legal, dueling).cpu().numpy()


def best_response(chips: Array, stakes: Stakes, settings: NfspSettings) -> Array:
    """Probabilities [n, actions]: all on the best legal action, unless it is softened."""
    if settings.temperature == 0:
        best = np.where(stakes.legal, chips, -np.inf).argmax(axis=1)
        return np.eye(chips.shape[1], dtype=np.float32)[best]
    logits = chips / (settings.temperature * 200 * (stakes.pot / 200) ** settings.pot_power)
    if settings.prior:
        logits += np.log(np.float32(settings.prior))
    return masked_softmax(logits, stakes.legal)
