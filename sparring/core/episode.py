"""One seat in one game that the user's own program runs."""

import contextlib
import json
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.policy import Policy, View
from sparring.core.spec import Spec
from sparring.core.weakened import has_probabilities


class Translator:
    """Between a game's own observations and actions, and those of its `Spec`."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def observation(self, given: Any, seat: int) -> Array:
        """One frame."""
        return np.asarray(given, self.spec.dtype).reshape(self.spec.shape)

    def mask(self, given: Any, seat: int) -> Array | None:
        """The mask [choices] that comes inside an observation, if one does."""
        return None

    def read_mask(self, given: Any, seat: int) -> Array:
        """[choices], from a mask as the game gives it."""
        found = np.asarray(given).reshape(self.spec.choices)
        if not np.isin(found, (0, 1)).all():
            raise InputError("A mask holds only 0 and 1.")
        return found.astype(bool)

    def allowed(self, seat: int) -> Array:
        """The seat's choices where no mask is given."""
        return np.ones(self.spec.choices, bool)

    def listed(self, seat: int) -> range:
        """The game's own numbers for the seat's choices. Empty where they have none."""
        return range(self.spec.choices)

    def name(self, seat: int) -> str:
        return f"player {seat}"

    def action(self, chosen: Array, seat: int) -> Any:
        return int(chosen[0]) if len(self.spec.heads) == 1 else chosen

    def seat(self, given: Any) -> int:
        if not isinstance(given, int | np.integer) or not 0 <= given < self.spec.seats:
            raise InputError(f"seat must be from 0 to {self.spec.seats - 1}, not {given!r}.")
        return int(given)


class Episode:
    """Holds the seat's memory, and the version that it began with. Made by `Agent.begin`."""

    def __init__(
        self,
        spec: Spec,
        translator: Translator,
        policy: Policy,
        seat: Any,
        rng: np.random.Generator,
    ) -> None:
        self._translator = translator
        self._policy = policy
        self._rng = rng
        self._spec = spec
        self._seat = translator.seat(seat)
        self._memory = np.zeros((1, policy.memory_size), np.float32)
        self._frames = np.zeros((1, *self._spec.shape), self._spec.dtype)

    def act(self, observation: Any, legal: Any = None) -> Any:
        """The action, as the game takes it. `legal` is a mask, or lists the legal actions."""
        return self._act(self._view(observation, legal))

    def choices(self, observation: Any, legal: Any) -> dict[str, float]:
        view = self._view(observation, legal)
        found = self._policy.probabilities(view) if len(self._spec.heads) == 1 else None
        return self._choices(view, found)

    def step(self, observation: Any, legal: Any = None) -> tuple[Any, dict[str, float]]:
        """`act`, with the action as JSON would hold it, and with `choices`. An agent with a memory
        shows its action as certain."""
        view = self._view(observation, legal)
        found = (
            self._policy.probabilities(view)
            if has_probabilities(self._spec, self._policy)
            else None
        )
        action = _text(self._act(view))
        return json.loads(action), {action: 1.0} if found is None else self._choices(view, found)

    def _choices(self, view: View, found: Array | None) -> dict[str, float]:
        if found is None:
            return {_text(self._act(view)): 1.0}
        shares = found[0].astype(np.float64) / found[0].sum(dtype=np.float64)
        return {
            _text(self._translator.action(np.array([choice]), self._seat)): float(shares[choice])
            for choice in np.flatnonzero(view.legal[0])
        }

    def _act(self, view: View) -> Any:
        decision = self._policy.act(view, self._memory, self._spec.noise(self._rng, 1))
        self._frames = view.observations
        self._memory = decision.memory
        return self._translator.action(decision.actions[0], self._seat)

    def _view(self, observation: Any, legal: Any) -> View:
        try:
            frame = self._translator.observation(observation, self._seat)
        except (ValueError, TypeError, KeyError, IndexError, OverflowError) as error:
            raise InputError(f"That is not an observation of this game: {error}.") from None
        if not np.isfinite(frame).all():
            raise InputError("An observation must be finite.")
        mask = self._translator.allowed(self._seat)
        if legal is not None and self._spec.heads:
            mask = self._read_legal(legal)
        if (inner := self._translator.mask(observation, self._seat)) is not None:
            mask = mask & inner
        if self._spec.heads and not np.logical_or.reduceat(mask, self._spec.edges[:-1]).all():
            raise InputError("legal, and a mask in the observation, must allow an action.")
        teams = np.array([self._spec.teams[self._seat]])
        return View.of(pushed(self._frames, frame[None]), mask[None], teams)

    def _read_legal(self, legal: Any) -> Array:
        translator, numbers = self._translator, self._translator.listed(self._seat)
        if not numbers:
            return translator.read_mask(legal, self._seat)
        with contextlib.suppress(ValueError, TypeError):
            given = np.array(list(legal))
            if given.ndim != 1 or not np.isin(given, numbers).all() or _is_mask(given, numbers):
                return translator.read_mask(given, self._seat)
            return np.isin(np.arange(self._spec.choices) + numbers.start, given)
        of_two = ""
        if len(numbers) == 2:
            of_two = " A list must be in rising order, and a mask of booleans."
        raise InputError(
            f"legal must list actions from {numbers[0]} to {numbers[-1]}, or be a mask of "
            f"{len(numbers)} entries.{of_two}"
        )


def pushed(stacked: Array, newest: Array) -> Array:
    """Stacked frames, with the oldest dropped for the newest."""
    return np.concatenate([stacked[..., newest.shape[-1] :], newest], axis=-1)


def _is_mask(given: Array, numbers: range) -> bool:
    """With two actions, [0, 1] could be either. Libraries give masks as bytes, floats or
    booleans, and lists in rising order, so [1, 0] is neither."""
    if given.dtype == bool:
        return True
    typed = (given.itemsize == 1 or given.dtype.kind == "f") and len(given) == len(numbers)
    if not typed and len(numbers) == 2 and given.tolist() == [1, 0]:
        raise ValueError
    return bool(np.isin(given, (0, 1)).all()) and (typed or len(set(given)) < len(given))


def _text(action: Any) -> str:
    return json.dumps(action, default=lambda array: array.tolist())
