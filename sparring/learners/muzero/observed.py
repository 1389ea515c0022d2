"""Positions of a game that shows only observations, whether or not search can copy it."""

import numpy as np

from sparring.core.arrays import Array, permuted
from sparring.core.copyable import Frames, Positions
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.policy import View
from sparring.games.adapters.game import OutsideGame
from sparring.games.adapters.symmetries import board_cells, read_symmetries


class ObservedPositions(Positions):
    """A position is bytes: the mover's observation, its team, and its mask."""

    def __init__(self, game: Game, sees_seat: bool = True) -> None:
        self._sees_seat = sees_seat
        self.spec = spec = game.spec
        self.typical_steps = max(1, min(spec.longest // 2, 500))
        if spec.seats == 1:
            self.reward_bound = getattr(game.settings, "largest_reward", 1)
        self._layout = np.dtype(
            [
                ("observation", spec.dtype, (spec.size,)),
                ("team", "u1"),
                ("legal", "u1", (-(-spec.choices // 8),)),
                # Unused. Replay buffers are stored with rows of this width.
                ("padding", "u1", (8,)),
            ]
        )
        self.blank = np.zeros(self._layout.itemsize, np.uint8)
        self.action_planes = np.zeros((spec.choices, 1, 1, 0), np.float32)
        self.action_maps = np.arange(spec.choices)[None]

    def frames(self, view: View, past: int) -> Frames:
        fields = np.zeros(len(view.teams), self._layout)
        fields["observation"] = view.observations.reshape(len(fields), -1)
        fields["team"] = view.teams
        fields["legal"] = np.packbits(view.legal, axis=1)
        positions = fields.view(np.uint8).reshape(len(fields), 1, -1)
        return Frames(positions, np.zeros((len(fields), 0), np.int16))

    def legal(self, positions: Array) -> Array:
        packed = self._fields(positions)["legal"]
        return np.unpackbits(packed, axis=1, count=self.spec.choices).view(bool)

    def features(self, positions: Array) -> Array:
        fields = self._fields(positions)
        team = fields["team"][:, None] * self._sees_seat
        parts = [fields["observation"] * np.float32(self.spec.scale), team]
        return np.concatenate(parts, axis=1, dtype=np.float32)[:, None, None]

    def _fields(self, positions: Array) -> Array:
        return np.ascontiguousarray(positions).view(self._layout)[:, 0]


class TurnPositions(ObservedPositions):
    """Of a game that search copies. It may have any teams, turns and chance.

    Values are by side. A net gives them counted from the side to move, so that it learns the same
    thing in every seat.
    """

    def __init__(self, game: OutsideGame, sees_seat: bool, as_board: bool) -> None:
        super().__init__(game, sees_seat)
        self.game = game
        self.value_shape = (game.spec.sides,)
        self.value_bound = game.stake
        self.reward_bound = game.settings.largest_reward
        example = game.example()
        self._orders, self.action_maps = read_symmetries(example)
        self.cells = board_cells(example) if as_board else None
        if as_board and self.cells is None:
            raise InputError(f"A ResNet needs a board, and {game.name} has none. Use an mlp.")
        self._teams = np.eye(game.spec.sides, dtype=np.float32)

    def roots(self, view: View, past: int) -> Frames:
        return self.frames(view, past)._replace(tables=view.tables, teams=view.teams)

    def features(self, positions: Array) -> Array:
        fields = self._fields(positions)
        seen = fields["observation"] * np.float32(self.spec.scale)
        seen = seen[:, None, None] if self.cells is None else seen[:, self.cells]
        teams = self._teams[fields["team"] * self._sees_seat, None, None]
        return np.concatenate(
            [seen, np.broadcast_to(teams, (*seen.shape[:3], len(self._teams)))], 3
        )

    def transform(self, positions: Array, symmetries: Array) -> Array:
        if len(self._orders) == 1:
            return positions
        fields = self._fields(positions).copy()
        fields["observation"] = permuted(fields["observation"], self._orders, symmetries)
        legal = permuted(self.legal(positions), self.action_maps, symmetries)
        fields["legal"] = np.packbits(legal, axis=1)
        return fields.view(np.uint8).reshape(positions.shape)

    def rotate(self, values: Array, positions: Array, way: int) -> Array:
        """Values [n, sides] that are by side, as counted from the mover's. With -1, back again."""
        sides, teams = self.spec.sides, self._fields(positions)["team"].astype(np.int64)
        return values[
            np.arange(len(values))[:, None], (np.arange(sides) + way * teams[:, None]) % sides
        ]


def last_view(view: View) -> View:
    """Of seats whose games are over. One that has terminated sees nothing, and may do anything."""
    going = ~view.state.terminated[view.rows, view.seats]
    observations = view.observations.reshape(len(going), -1) * going[:, None]
    return View.of(observations, view.legal | ~going[:, None], view.teams)
