"""The line that the learned model predicts, beside what its moves really bring."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array, masked_softmax
from sparring.core.copyable import CopyableState
from sparring.learners.muzero.planner import LearnedModel, NetPlanner
from sparring.search.mcts import SearchSettings, search


class Step(NamedTuple):
    """A state after a move. Values and rewards are to the player who made the line's first move."""

    value: float  # of what is still to come
    reward: float
    ends: float  # the chance that the game is over
    prior: Array
    observation: Array


class Line(NamedTuple):
    moves: list[int]
    imagined: list[Step]
    real: list[Step]
    # A move that the model chose next, and that the rules do not allow.
    illegal: int | None


@torch.inference_mode()
def unroll_line(
    planner: NetPlanner, settings: SearchSettings, state: CopyableState, steps: int
) -> Line:
    """Searches on from each hidden state, never looking at the real one, which `state` follows."""
    net, row = planner.net, np.arange(1)
    line = Line([], [], [], None)
    first_mover = state.acting[0].argmax()
    hidden, logits, values = planner.initial_inference(state.frames(row, net.history))
    while len(line.moves) < steps and not state.over[0]:
        model = LearnedModel(planner.inference, hidden, settings.simulations, planner.discount)
        move = search(model, logits, values, settings).moves
        if not net.positions.legal(state.now(row))[0, move[0]]:
            return line._replace(illegal=int(move[0]))
        mover, to_move = (np.sign(planner.discount) ** (len(line.moves) + n) for n in (0, 1))
        line.moves.append(int(move[0]))

        hidden = net.dynamics_step(hidden, torch.from_numpy(move))
        logits, values, rewards, goes_on, _ = net.read(net.predict(hidden))
        guess = to_move * values[0] * goes_on[0], mover * rewards[0], 1 - goes_on[0]
        line.imagined.append(_step(guess, logits, net.decode(hidden).view(net.feature_shape)))

        state.move(row, move)
        _, real_logits, real_values = planner.initial_inference(state.frames(row, net.history))
        ended = state.terminated[0, 0]
        truth = to_move * real_values[0] * (not ended), state.rewards[0, first_mover], ended
        line.real.append(_step(truth, real_logits, net.positions.features(state.now(row))[0]))
    return line


def _step(figures: tuple[float, float, float], logits: Array, seen: Array | Tensor) -> Step:
    value, reward, ends = (float(figure) + 0.0 for figure in figures)
    prior = np.nan_to_num(masked_softmax(logits, logits > -np.inf)[0])
    return Step(value, reward, ends, prior, np.asarray(seen))
