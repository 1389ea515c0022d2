"""A few seeded games that find whether search can copy a game, and what luck its copies meet."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sparring.core.own_files import describe
from sparring.core.state import State
from sparring.games.adapters.copying import Chance
from sparring.games.adapters.faults import Hung, time_limit
from sparring.games.adapters.turn_game import TurnGame

_GAMES, _STEPS, _COPIED_EVERY = 3, 100, 4
# In the search for luck that is drawn ahead: games that are begun, and moves in which it may show.
_DRAWS_TRIED, _DEALS, _MOVES_DEALT, _TRIALS, _TRIAL_STEPS = 24, 64, (0, 0, 1, 4), 150, 2000


class Copies(NamedTuple):
    # Why the game cannot be copied. Empty if it can.
    obstacle: str = ""
    # A move was seen to draw random numbers.
    has_chance: bool = False
    # It draws luck before any player sees it, as by shuffling a deck, and has no `redeal`.
    draws_ahead: bool = False
    can_redeal: bool = False
    # All that its `redeal` changes is luck to come, so every copy is dealt that again.
    redeals_luck: bool = False


def survey_copies(new_state: Callable[[int], State], is_own: bool, hides: bool) -> Copies:
    """`is_own` is for a `TurnGame`, whose `reset` takes any generator."""
    try:
        with new_state(2) as state:
            has_chance = _try_copies(state)
            state.reset(np.arange(1), np.zeros(1, np.int64))
            can_redeal = state.redeal(0, int(state.acting[0].argmax()), np.random.default_rng(0))
            game = state.table(0).game
            with time_limit(game.move_timeout):
                ahead = is_own and not (hides or can_redeal) and _draws_ahead(game)
    except (Exception, Hung) as error:
        cause = str(error) if isinstance(error, _Unfaithful) else describe(error)
        return Copies(obstacle=cause.partition("\n")[0])
    redeals_luck = is_own and can_redeal and not hides
    return Copies("", has_chance or redeals_luck, ahead, can_redeal, redeals_luck)


class _Unfaithful(Exception):
    pass


def _try_copies(state: State) -> bool:
    """Two tables play alike while one is copied. Gives whether the copies met chance."""
    both, rng, chance = np.arange(2), np.random.default_rng(0), Chance(0)
    has_chance = False
    for seed in range(_GAMES):
        state.reset(both, np.array([seed, seed]))
        while not state.over[0] and state.steps[0] < _STEPS:
            game = state.table(0).game
            move = int(rng.choice(sorted(game.legal())))
            if state.steps[0] % _COPIED_EVERY == seed:
                twin = chance.copy(chance.detach(game))
                if _seen(twin) != _seen(game):
                    raise _Unfaithful("a copy differs from the game")
                chance.begin(start := chance.strata(1, 1)[0][0])
                with time_limit(game.move_timeout):
                    twin.play(move)
                has_chance |= chance.has_drawn(start)
            is_alike = _seen(game) == _seen(state.table(1).game)
            if is_alike:
                state.step(both, np.full((2, state.spec.seats, 1), move))
            if not is_alike or _seen(state.table(0).game) != _seen(state.table(1).game):
                raise _Unfaithful(
                    "a move in a copy changes the game itself. They share something, such as a "
                    "list on the class, or a function that holds the game or its rng"
                )
    return has_chance


def _draws_ahead(game: TurnGame) -> bool:
    """If two games look alike, and then part under the same moves and the same new luck, something
    was drawn that no player had seen."""
    pairs = [*_alike_but_for_one_draw(game), *_alike_by_chance(game)]
    rng, steps = np.random.default_rng(0), 0
    for trial, pair in zip(range(_TRIALS), itertools.cycle(pairs), strict=False):
        first, second = (Chance(trial).detach(each) for each in pair)
        for _ in range(_STEPS):
            if first.to_move() is None:
                break
            legal = sorted(first.legal())
            first.play(move := int(legal[rng.integers(len(legal))]))
            second.play(move)
            if _seen(first) != _seen(second):
                return True
            steps += 1
        if steps > _TRIAL_STEPS:
            break
    return False


def _alike_but_for_one_draw(game: TurnGame) -> Iterator[tuple[TurnGame, TurnGame]]:
    """Starts that differ in just one of the numbers that `reset` draws, which finds a hidden one
    however many others can be seen."""
    words = np.random.default_rng(0).integers(2**32, size=(2, 624), dtype=np.uint32)

    def begun(changed: slice) -> tuple[TurnGame, int]:
        key, bits, fresh = words[0].copy(), np.random.MT19937(0), Chance(0).detach(game)
        key[changed] = words[1, changed]
        # Its next outputs follow from these words, one from each.
        bits.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 0}}
        fresh.reset(np.random.Generator(bits))
        return fresh, int(bits.state["state"]["pos"])

    first, drawn = begun(slice(0))
    for place in np.unique(np.linspace(0, drawn - 1, min(drawn, _DRAWS_TRIED), dtype=int)):
        if _seen(second := begun(slice(place, place + 1))[0]) == _seen(first):
            yield first, second


def _alike_by_chance(game: TurnGame) -> Iterator[tuple[TurnGame, TurnGame]]:
    """Games of different seeds that have shown the same so far, after a few moves."""
    by_history: dict[str, TurnGame] = {}
    for seed in range(_DEALS):
        fresh, rng = Chance(0).detach(game), np.random.default_rng(seed)
        untouched, history = rng.bit_generator.state, ""
        fresh.reset(rng)
        for _ in range(_MOVES_DEALT[seed % len(_MOVES_DEALT)]):
            if fresh.to_move() is not None:
                history += repr(_seen(fresh))
                fresh.play(int(min(fresh.legal())))
        twin = by_history.setdefault(history + repr(_seen(fresh)), fresh)
        if twin is not fresh and rng.bit_generator.state != untouched:
            yield twin, fresh


def _seen(game: TurnGame) -> Any:
    scores = np.asarray(game.scores(), float).tolist()
    if (mover := game.to_move()) is None:
        return scores
    return (
        scores,
        mover,
        sorted(game.legal()),
        np.asarray(game.observe(mover), np.float32).tobytes(),
    )
