import numba
import numpy as np

from sparring.core.copyable import Copyable, Transition
from sparring.core.spec import Head, Spec

PASS = 6


class FastKalah(Copyable):
    """A position is the mover's pits and store, the other's, and 1 if the mover must pass.
    Players must alternate, so an extra turn is a forced pass by the other."""

    spec = Spec(shape=(15,), heads=(Head(7),), teams=(0, 1), longest=400)
    blank = np.array(([4] * 6 + [0]) * 2 + [0], np.int8)
    typical_steps = 55
    action_planes = np.zeros((7, 1, 1, 0), np.float32)
    action_maps = np.arange(7)[None]

    def start(self, seeds):
        return np.tile(self.blank, (len(seeds), 1))

    def legal(self, positions):
        passes = positions[:, 14:] == 1
        return np.hstack([(positions[:, :6] > 0) & ~passes, passes])

    def advance(self, positions, actions):
        return Transition(*sow(positions, actions))

    def features(self, positions):
        return positions[:, None, None].astype(np.float32)


@numba.njit
def sow(positions, actions):
    after = np.zeros(positions.shape, np.int8)
    rewards, over = np.zeros(len(actions), np.float32), np.zeros(len(actions), np.bool_)
    for row, action in enumerate(actions):
        pits, at = positions[row].copy(), action
        if action != PASS:
            held, pits[at] = pits[at], 0
            for _ in range(held):
                at = (at + 1) % 13
                pits[at] += 1
            if at < 6 and pits[at] == 1 and pits[12 - at]:
                pits[6] += 1 + pits[12 - at]
                pits[at] = pits[12 - at] = 0
            after[row, 14] = at == 6
        for pit in range(14):
            after[row, pit] = pits[(pit + 7) % 14]
        over[row] = not (pits[:6].any() and pits[7:13].any())
        rewards[row] = over[row] * np.sign(pits[:7].sum() - pits[7:14].sum())
    return after, rewards, over
