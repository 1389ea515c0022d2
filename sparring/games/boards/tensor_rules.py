"""The board games' rules in tensors, so that AlphaZero's search can stay on a GPU."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array
from sparring.core.copyable import Positions
from sparring.games.boards import bitboards, in_a_row, othello
from sparring.learning.tensors import to_device


class TensorRules(ABC):
    """Each method gives what its namesake of the game gives, and reads nothing back."""

    def __init__(self, device: torch.device) -> None:
        self._put = partial(to_device, device=device)

    def positions(self, positions: Array) -> Tensor:
        return self._put(positions)

    @abstractmethod
    def legal(self, positions: Tensor) -> Tensor: ...

    @abstractmethod
    def advance(self, positions: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]: ...

    @abstractmethod
    def features(self, positions: Tensor) -> Tensor: ...


class _InARow(TensorRules):
    def __init__(self, game: in_a_row.InARow, device: torch.device) -> None:
        super().__init__(device)
        self._shape, self._actions = game.spec.shape, game.spec.choices
        cells = np.arange(game.rows * game.columns)
        self._columns, self._run = game.columns, game.lines.shape[1]
        self._gravity = self._actions < len(cells)
        self._action_of = self._put(cells % self._actions)
        # [cells, lines]: counting the stones in every line is one product.
        self._lines = self._put((cells[:, None, None] == game.lines).any(axis=2).astype(np.float32))

    def legal(self, positions: Tensor) -> Tensor:
        return positions[:, : self._actions] == 0

    def advance(self, positions: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        stone = self._landing(positions) & (self._action_of == actions[:, None])
        after = -(positions + stone)
        won = ((after < 0).float() @ self._lines == self._run).any(dim=1)
        return after, won.float(), won | (after != 0).all(dim=1)

    def features(self, positions: Tensor) -> Tensor:
        sides = [(positions > 0).float(), (positions < 0).float()]
        began = (positions.sum(dim=1, keepdim=True) == 0) * 0.5 - 0.25
        planes = [*sides, self._landing(positions).float(), began.expand(positions.shape)]
        mine, theirs = (side @ self._lines for side in sides)
        for lacks in range(1, self._shape[2] // 2 - 1):
            weight, most = in_a_row.LINE_WEIGHTS[[lacks, 1]].tolist()
            for own, other in ((mine, theirs), (theirs, mine)):
                open_lines = ((own == self._run - lacks) & (other == 0)).float() @ self._lines.T
                planes.append((open_lines * weight).clamp_(max=most) * (positions == 0))
        return torch.stack(planes, dim=2).view(-1, *self._shape)

    def _landing(self, positions: Tensor) -> Tensor:
        """The cells in which a stone can land."""
        empty = positions == 0
        if self._gravity:
            empty[:, : -self._columns].logical_and_(positions[:, self._columns :] != 0)
        return empty


class _Othello(TensorRules):
    """Torch has no shifts of unsigned numbers, so a bitboard is an int64 here."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        left, right = bitboards.SHIFTS.clip(min=0), (-bitboards.SHIFTS).clip(min=0)
        # A shift to the right repeats the sign bit.
        reached = bitboards.REACHED & (~np.uint64(0) >> right.astype(np.uint64))
        self._left, self._right, self._reached = map(
            self._put, (left, right, reached.view(np.int64))
        )
        self._squares = self._put((np.uint64(1) << np.arange(64, dtype=np.uint64)).view(np.int64))

    def positions(self, positions: Array) -> Tensor:
        return self._put(positions.view(np.int64))

    def legal(self, positions: Tensor) -> Tensor:
        moves = self._moves(*positions.unbind(1))
        return torch.cat([self._has(moves), moves[:, None] == 0], dim=1)

    def advance(self, positions: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mine, theirs = positions.unbind(1)
        disc = self._squares[actions.clamp(max=63)] * (actions != othello.PASS)
        runs = self._runs(disc, theirs)
        flipped = _union(runs * (self._shifted(runs) & mine[:, None] != 0))
        mine, theirs = mine | disc | flipped, theirs ^ flipped
        ended = self._moves(theirs, mine) | self._moves(mine, theirs) == 0
        lead = self._has(mine).sum(dim=1) - self._has(theirs).sum(dim=1)
        return torch.stack([theirs, mine], dim=1), (lead.sign() * ended).float(), ended

    def features(self, positions: Tensor) -> Tensor:
        mine, theirs = positions.unbind(1)
        planes = mine, theirs, self._moves(mine, theirs), self._moves(theirs, mine)
        return torch.stack([self._has(each) for each in planes], dim=2).float().view(-1, 8, 8, 4)

    def _has(self, squares: Tensor) -> Tensor:
        return squares[:, None] & self._squares != 0

    def _shifted(self, squares: Tensor) -> Tensor:
        """[n, directions]"""
        return squares << self._left >> self._right & self._reached

    def _runs(self, origins: Tensor, theirs: Tensor) -> Tensor:
        runs = self._shifted(origins[:, None]) & theirs[:, None]
        for _ in range(5):
            runs |= self._shifted(runs) & theirs[:, None]
        return runs

    def _moves(self, mine: Tensor, theirs: Tensor) -> Tensor:
        return _union(self._shifted(self._runs(mine, theirs))) & ~(mine | theirs)


def _union(squares: Tensor) -> Tensor:
    """Over the directions [n, 8]."""
    for half in (4, 2, 1):
        squares = squares[:, :half] | squares[:, half:]
    return squares[:, 0]


def tensor_rules(game: Positions, device: torch.device) -> TensorRules | None:
    """None for any other game. That includes a subclass, which may have other rules."""
    if type(game) in (in_a_row.TicTacToe, in_a_row.ConnectFour, in_a_row.Gomoku):
        assert isinstance(game, in_a_row.InARow)
        return _InARow(game, device)
    return _Othello(device) if type(game) is othello.Othello else None
