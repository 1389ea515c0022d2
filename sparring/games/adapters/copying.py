"""Copies of a `TurnGame`. They draw their own random numbers, and so cannot foresee the game's."""

import copy
import functools
import random
from typing import Any

import numpy as np

from sparring.games.adapters.turn_game import TurnGame

_IMMUTABLE = frozenset({int, float, bool, str, bytes, range, type(None), np.int64, np.float64})
_COPY_HOOKS = ("__deepcopy__", "__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")
# Philox hands out these 32-bit numbers before it computes more, and they can be set.
_BUFFERED = 8


class Chance:
    """One source of random numbers, which takes the place of every generator in its copies."""

    def __init__(self, seed: int) -> None:
        self._bits = np.random.Philox(seed)
        self.rng = np.random.Generator(self._bits)
        self._stand_ins = {
            np.random.Generator: self.rng,
            np.random.RandomState: np.random.RandomState(self._bits),
            np.random.BitGenerator: self._bits,
            random.Random: _PythonRandom(self.rng),
        }
        self._kinds = tuple(self._stand_ins)
        self._shared = {id(each): each for each in self._stand_ins.values()}
        # Whether any game that was detached held a generator.
        self.is_used = False

    def detach(self, game: TurnGame) -> TurnGame:
        """A copy of a real game."""
        replaced = self._replacements(vars(game).values())
        memo: dict[int, Any] = self._shared | replaced
        twin = self._copy(game, memo)
        # deepcopy lists what it has copied, which shows the generators that lie deeper.
        if deeper := self._replacements(memo.get(id(memo), ())):
            twin = self._copy(game, self._shared | replaced | deeper)
        held = [*vars(twin).values(), *memo.get(id(memo), ())]
        self.is_used = self.is_used or any(isinstance(each, self._kinds) for each in held)
        return twin

    def copy(self, detached: TurnGame) -> TurnGame:
        return self._copy(detached, self._shared.copy())

    def strata(self, sets: int, samples: int) -> list[list[Any]]:
        """Starts [sets][samples] for `begin`. In each set the first draws are a Latin hypercube
        sample, so that six samples of a die show each face once."""
        cells = self.rng.permuted(np.indices((sets, samples, _BUFFERED))[1], axis=1)
        draws = (cells + self.rng.random(cells.shape)) * (2**32 / samples)
        buffers = draws.astype(np.uint32).view(np.uint64).tolist()
        keys = self.rng.integers(2**63, size=(sets, samples, 2)).tolist()
        fixed = {"bit_generator": "Philox", "buffer_pos": 0, "has_uint32": 0, "uinteger": 0}
        return [
            [
                {"state": {"counter": (0, 0, 0, 0), "key": key}, "buffer": buffer, **fixed}
                for key, buffer in zip(*each, strict=True)
            ]
            for each in zip(keys, buffers, strict=True)
        ]

    def begin(self, start: Any) -> None:
        self._bits.state = start

    def has_drawn(self, start: Any) -> bool:
        """Since it began there."""
        return bool(self._bits.random_raw() != start["buffer"][0])

    def _copy(self, game: TurnGame, memo: dict[int, Any]) -> TurnGame:
        """As `copy.deepcopy`, which takes several times as long over a few numbers and lists."""
        if not _is_plain(type(game)):
            twin = copy.deepcopy(game, memo)
            # A class's own way to be copied may pass over `memo`.
            if replaced := self._replacements(vars(twin).values()):
                vars(twin).update({k: replaced.get(id(v), v) for k, v in vars(twin).items()})
            return twin
        twin = memo[id(game)] = object.__new__(type(game))
        held = twin.__dict__ = game.__dict__.copy()
        for name, value in held.items():
            if type(value) not in _IMMUTABLE:
                held[name] = _copy_value(value, memo)
        return twin

    def _replacements(self, held: Any) -> dict[int, Any]:
        return {
            id(each): stand_in
            for each in held
            if isinstance(each, self._kinds) and id(each) not in self._shared
            for kind, stand_in in self._stand_ins.items()
            if isinstance(each, kind)
        }


class _PythonRandom(random.Random):
    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(0)
        self._rng = rng

    def __deepcopy__(self, memo: dict[int, Any]) -> "_PythonRandom":
        return self

    def random(self) -> float:
        return self._rng.random()

    def getrandbits(self, bits: int, /) -> int:
        return int.from_bytes(self._rng.bytes(-(-bits // 8))) >> (-bits % 8)


def _copy_value(value: Any, memo: dict[int, Any]) -> Any:
    if (key := id(value)) in memo:
        return memo[key]
    if type(value) is not list:
        return copy.deepcopy(value, memo)
    twin = memo[key] = value.copy()
    if not _IMMUTABLE.issuperset(map(type, value)):
        twin[:] = [_copy_value(each, memo) for each in value]
    return twin


@functools.cache
def _is_plain(kind: Any) -> bool:
    """It keeps all in its `__dict__`, and has no say in how it is copied."""
    own = [vars(each) for each in kind.__mro__[:-1]]
    return not any(each.get("__slots__") or each.keys() & _COPY_HOOKS for each in own)
