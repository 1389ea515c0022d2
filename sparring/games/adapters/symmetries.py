"""The board and the symmetries that a `TurnGame` states, as orders of its numbers."""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.games.adapters.copying import Chance
from sparring.games.adapters.turn_game import TurnGame, call_optional

_GAMES, _STEPS = 5, 200


class Symmetries(NamedTuple):
    """Under symmetry s, entry i shows what is at `[s, i]`. The first changes nothing."""

    observations: Array  # [symmetries, size]
    actions: Array  # [symmetries, actions]


def board_cells(game: TurnGame) -> Array | None:
    """[rows, columns, planes]: where each lies in a flat observation. None if there is no board."""
    places = _places(game)
    if (stated := type(game).board_shape and game.board_shape) is None:
        return (
            np.atleast_3d(places) if places.ndim in (2, 3) and min(places.shape[:2]) > 1 else None
        )
    shape = tuple(stated)
    if len(shape) != 2 or min(shape) < 1 or places.size % (shape[0] * shape[1]):
        raise InputError(
            f"board_shape must be rows and columns, and the {places.size} numbers of an "
            f"observation a whole number of such planes. It is {stated!r}."
        )
    if places.shape[:2] == shape:
        return np.atleast_3d(places)
    return places.reshape(-1, *shape).transpose(1, 2, 0)


def read_symmetries(game: TurnGame) -> Symmetries:
    """The game rearranges arrays that hold their own indices."""
    places, actions = _places(game), np.arange(game.actions)
    found = {(tuple(places.ravel()), tuple(actions)): None}
    for observation, policy in call_optional(game, "symmetries", places.copy(), actions.copy()):
        orders = np.ravel(observation), np.ravel(policy)
        for order, whole in zip(orders, (places.ravel(), actions), strict=True):
            if not np.array_equal(np.sort(order), whole):
                raise InputError("symmetries must only rearrange the observation and the policy.")
        found[tuple(orders[0]), tuple(orders[1])] = None
    return Symmetries(*(np.array(each, np.int64) for each in zip(*found, strict=True)))


def try_symmetries(game: TurnGame, rng: np.random.Generator) -> bool:
    """Plays games beside their images, from a start that is its own image and as long as they meet
    no chance. Raises if they part, and says whether any was played."""
    (orders, moves), chance, tried = read_symmetries(game), Chance(0), False
    start = chance.strata(1, 1)[0][0]
    for number, (order, move_order) in enumerate(zip(orders[1:], moves[1:], strict=True), 1):
        for _ in range(_GAMES):
            first, second = chance.detach(game), chance.detach(game)
            line: list[int] = []
            while (mover := first.to_move()) is not None and len(line) < _STEPS:
                legal = list(first.legal())
                images = np.argsort(move_order)[legal].tolist()
                seen = np.ravel(first.observe(mover))[order]
                is_image = second.to_move() == mover and sorted(images) == sorted(second.legal())
                if not (is_image and np.allclose(seen, np.ravel(second.observe(mover)))):
                    if not line:
                        break
                    raise InputError(
                        f"symmetry {number} does not keep the rules: the actions {line} and "
                        "their images do not lead to images of each other. Are the observation "
                        "and the policy turned alike?"
                    )
                line.append(legal[at := int(rng.integers(len(legal)))])
                chance.begin(start)
                first.play(line[-1])
                second.play(images[at])
                if chance.has_drawn(start):
                    break
                tried = True
    return tried


def _places(game: TurnGame) -> Array:
    shape = np.shape(game.observe(game.to_move() or 0))
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)
