"""A batch's targets and losses, with the model unrolled along the moves that were played."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array, permuted
from sparring.core.compiled import compiled
from sparring.core.copyable import Frames, Positions
from sparring.learners.muzero.net import Net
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


class Targets(NamedTuple):
    """A batch as the losses take it. Building it needs no torch, so it can be done ahead."""

    observations: Array
    moves: Array
    # By head, the wanted distributions [classes, steps, n], each times its share of the loss.
    wanted: dict[str, Array]
    # The observations [unroll * n, size] that the model is to reconstruct, and their shares.
    seen: tuple[Array, Array] | None
    first_values: Array


def targets_of(net: Net, batch: Unrolled, weights: Array, settings: FitSettings) -> Targets:
    steps, count = batch.reached.shape
    share = (batch.reached * weights / (steps * count)).astype(np.float32)

    def weighted(wanted: Array, shares: Array) -> Array:
        # A softmax over a short last axis is several times slower than over a long first one.
        return np.ascontiguousarray((wanted * shares[..., None]).transpose(2, 0, 1))

    values = two_hot(batch.values.reshape(steps, -1), net.value_bins)
    sides = values.shape[1] // count
    value_shares = share * ~batch.ended * np.float32(settings.value_weight / sides)
    wanted = {
        "policy": weighted(batch.policies, share),
        "value": weighted(values, value_shares.repeat(sides, 1)),
    }
    seen = None
    if steps > 1:
        ending = np.stack([batch.ended[1:], ~batch.ended[1:]], axis=2)
        wanted["reward"] = weighted(two_hot(batch.rewards, net.reward_bins), share[1:])
        wanted["ending"] = weighted(ending, share[1:])
    if steps > 1 and settings.observation_weight:
        features = net.positions.features(batch.states[1:].reshape(-1, batch.states.shape[2]))
        seen = features.reshape(len(features), -1), share[1:].ravel() * settings.observation_weight
    moves = np.ascontiguousarray(batch.moves)
    return Targets(net.stack(batch.frames), moves, wanted, seen, batch.values[0])


def unrolled_losses(
    net: Net, targets: Targets, device: str, bfloat16: bool
) -> tuple[dict[str, Tensor], Tensor]:
    """Weighted losses by name, and the outputs [n, ...] at each sample's first step."""
    count = len(targets.observations)
    # Weights, losses and the optimiser stay in full precision.
    with torch.autocast(device.partition(":")[0], torch.bfloat16, bfloat16):
        hidden = [net.represent(to_device(targets.observations, device))]
        for moves in to_device(targets.moves, device):
            hidden.append(net.dynamics_step(hidden[-1], moves))
        states = torch.cat(hidden) if len(hidden) > 1 else hidden[0]
        outputs = net.predict(states).float()
        decoded = net.decode(states[count:]) if targets.seen else None
    policy, value, reward, ending = outputs.view(len(hidden), count, -1).split(net.output_sizes, 2)
    logits = {"policy": policy, "value": value, "reward": reward[1:], "ending": ending[1:]}
    losses = {}
    for name, wanted in targets.wanted.items():
        by_class = logits[name].reshape(*wanted.shape[1:], -1).permute(2, 0, 1).contiguous()
        losses[name] = -(by_class.log_softmax(dim=0) * to_device(wanted, device)).sum()
    if targets.seen and decoded is not None:
        seen, shares = (to_device(each, device) for each in targets.seen)
        losses["observation"] = torch.linalg.vector_norm(decoded - seen, dim=1).square() @ shares
    return losses, outputs[:count].detach()
