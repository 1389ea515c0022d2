"""A batch's targets and losses, with the model unrolled along the moves that were played."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array, permuted
from sparring.core.compiled import compiled
from sparring.core.copyable import Frames, Positions
from sparring.learners.muzero.nets import Net
from sparring.learners.muzero.observed import TurnPositions
from sparring.learners.muzero.replay import Replay
from sparring.learners.muzero.settings import FitSettings, MuZeroSettings
from sparring.learners.muzero.two_hot import two_hot
from sparring.learning.returns import backed_up
from sparring.learning.tensors import to_device


class Unrolled(NamedTuple):
    """Steps come first: [1 + unroll, n, ...], or [unroll, n, ...] for what a move brought.
    Past the end of its game, a sample repeats its last state, and is not `reached`."""

    frames: Frames
    states: Array
    reached: Array
    ended: Array
    policies: Array  # all 0 in a last state
    values: Array
    moves: Array
    rewards: Array


def unroll(
    replay: Replay,
    positions: Positions,
    settings: MuZeroSettings,
    numbers: Array,
    symmetries: Array,
) -> Unrolled:
    """Each sample [n] is seen through one of the game's symmetries [n]."""
    targets, steps = settings.targets, np.arange(settings.unroll + 1)[:, None]
    left = replay.rows["left"][replay.places(numbers)]
    places = replay.places(numbers + np.minimum(steps, left))
    rows = replay.rows.take(places)
    rewards, later = (replay.rows[k].reshape(len(replay.rows), -1).T for k in ("reward", "value"))
    ahead = replay.rows["explored"], replay.rows["left"], places.ravel()
    mix = settings.signed_discount(positions), targets.td_steps, targets.td_lambda
    by_side = [returns(rewards[side], later[side], *ahead, *mix) for side in range(len(later))]
    values = np.stack(by_side, axis=1)
    if isinstance(positions, TurnPositions):
        values = positions.rotate(values, rows["state"][0], 1)
    frames = replay.frames(numbers)
    shown_as = np.argsort(positions.action_maps, axis=1)
    past = _each(positions.transform, frames.positions.swapaxes(0, 1), symmetries).swapaxes(0, 1)
    past_moves = np.where(frames.actions < 0, -1, shown_as[symmetries[:, None], frames.actions])
    return Unrolled(
        Frames(past, past_moves),
        _each(positions.transform, rows["state"], symmetries),
        steps <= left,
        rows["ended"],
        _each(lambda p, s: permuted(p, positions.action_maps, s), rows["policy"], symmetries),
        values.reshape(*places.shape, *positions.value_shape),
        shown_as[symmetries, rows["move"][:-1]],
        rows["reward"][:-1],
    )


def _each(transform: Callable[[Array, Array], Array], rows: Array, symmetries: Array) -> Array:
    """`rows` [steps, n, width], with all the steps of a sample under its symmetry [n]."""
    flat = np.ascontiguousarray(rows).reshape(-1, rows.shape[2])
    return transform(flat, np.tile(symmetries, len(rows))).reshape(rows.shape)


@compiled
def returns(
    rewards: Array,
    values: Array,
    explored: Array,
    left: Array,
    places: Array,
    discount: float,
    td_steps: int,
    td_lambda: float,
) -> Array:
    """The n-step return [places], to the player to move. `discount` is negative where players
    alternate. What follows a random move says nothing of the policy, so a return stops there."""
    found, capacity = np.empty(len(places), np.float32), len(rewards)
    for index in range(len(places)):
        first, steps = places[index], 0
        while steps < min(td_steps, left[first]) and not explored[(first + steps) % capacity]:
            steps += 1
        total = float(values[(first + steps) % capacity])
        for step in range(steps - 1, -1, -1):
            at, after = (first + step) % capacity, (first + step + 1) % capacity
            total = backed_up(rewards[at], values[after], total, discount, td_lambda)
        found[index] = total
    return found


def unrolled_losses(
    net: Net, batch: Unrolled, weights: Array, settings: FitSettings, device: str
) -> tuple[dict[str, Tensor], Array]:
    """Weighted losses by name, and the error [n] of the value at each sample's first step."""

    def tensor(array: Array) -> Tensor:
        return to_device(np.ascontiguousarray(array), device)

    steps, count = batch.reached.shape
    # Weights, losses and the optimiser stay in full precision.
    with torch.autocast(device.partition(":")[0], torch.bfloat16, settings.mixed_precision):
        hidden = [net.represent(tensor(net.stack(batch.frames)))]
        for moves in tensor(batch.moves):
            hidden.append(net.dynamics_step(hidden[-1], moves))
        states = torch.cat(hidden)
        states, outputs = states.float(), net.predict(states).float()
    policy, value, reward, goes_on = outputs.view(steps, count, -1).split(net.output_sizes, dim=2)
    share = (batch.reached * weights / (steps * count)).astype(np.float32)

    def cross_entropy(logits: Tensor, wanted: Array, shares: Array) -> Tensor:
        # A softmax over a short last axis is several times slower than over a long first one.
        logs = logits.permute(2, 0, 1).contiguous().log_softmax(dim=0)
        return -(logs * tensor((wanted * shares[..., None]).transpose(2, 0, 1))).sum()

    wanted = two_hot(batch.values.reshape(steps, -1), net.value_bins)
    sides = wanted.shape[1] // count
    value_shares = share * ~batch.ended * np.float32(settings.value_weight / sides)
    losses = {
        "policy": cross_entropy(policy, batch.policies, share),
        "value": cross_entropy(value.reshape(wanted.shape), wanted, value_shares.repeat(sides, 1)),
    }
    if steps > 1:
        ending = np.stack([batch.ended[1:], ~batch.ended[1:]], axis=2)
        rewards = two_hot(batch.rewards, net.reward_bins)
        losses["reward"] = cross_entropy(reward[1:], rewards, share[1:])
        losses["ending"] = cross_entropy(goes_on[1:], ending, share[1:])
    if steps > 1 and settings.observation_weight:
        seen = net.positions.features(batch.states[1:].reshape(-1, batch.states.shape[2]))
        missed = net.decode(states[count:]) - tensor(seen).flatten(1)
        errors = torch.linalg.vector_norm(missed, dim=1).square()
        losses["observation"] = errors @ tensor(share[1:].ravel()) * settings.observation_weight
    missed_values = net.values(outputs[:count].detach().cpu().numpy()) - batch.values[0]
    return losses, missed_values.reshape(count, -1)[:, 0]
