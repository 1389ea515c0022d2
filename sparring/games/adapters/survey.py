"""A few seeded games that find what a game does not state: whether it has a limit of steps, which
players are partners, and whether its teams are rivals. Every process finds the same."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sparring.core.arrays import Array
from sparring.core.limits import MAX_SIDES
from sparring.core.policy import random_actions
from sparring.core.spec import Spec
from sparring.core.state import State
from sparring.games.adapters.adapter import Adapter, Serial, numbered
from sparring.games.adapters.faults import Hung
from sparring.games.adapters.settings import DEFAULT_STEPS
from sparring.games.rivalry import GAMES_TO_GROUP, are_opposed, partners, why_not_allies

_GAMES = 64
# No game is begun after this many steps: where the teams have been paid alike, where they have
# not, and where no return has differed from another yet.
_STEPS_ALIKE, _STEPS, _STEPS_IN_VAIN = 100, 1000, 10_000


def survey(probe: Adapter, make: Callable[[], Adapter], name: str) -> Spec:
    spec, returns, last = probe.spec, list[Array](), list[Array]()
    if probe.limit_unknown:
        with _leaving_faults(), Serial(make, 1, name=name) as state:
            if _runs_on(state, stalling=True) or _runs_on(state, stalling=False):
                spec = replace(spec, longest=DEFAULT_STEPS)
    # Teams of a few seats may be other than they seem. With more, it would take too long to tell.
    regroups = probe.teams_unknown and 2 < spec.seats <= MAX_SIDES
    if regroups or (probe.rivalry_unknown and spec.sides > 1):
        with _leaving_faults(), Serial(make, 1, spec, name) as state:
            steps, fewest = 0, GAMES_TO_GROUP if regroups else 1
            while len(returns) < fewest or (
                len(returns) < _GAMES and steps < _patience(spec, returns)
            ):
                _play(state, len(returns))
                returns.append(state.returns[0].copy())
                last.append(state.rewards[0].copy())
                steps += int(state.steps[0])
    if not returns:
        return spec
    paid = np.array(returns)
    if regroups and spec.sides == 1 and why_not_allies(paid, np.array(last), True, True):
        spec = replace(spec, teams=tuple(range(spec.seats)))
    if regroups and spec.sides == spec.seats:
        spec = replace(spec, teams=numbered(partners(paid)))
    if probe.rivalry_unknown and spec.sides > 1:
        opposed = are_opposed(spec.team_means(paid), np.bincount(spec.teams))
        return spec if opposed else replace(spec, result="return")
    return spec


@contextlib.contextmanager
def _leaving_faults() -> Iterator[None]:
    """A fault ends the survey, and is left for the game's check to report. But nobody should wait
    for a hang twice."""
    try:
        yield
    except Exception as error:
        if isinstance(error.__cause__, Hung):
            raise


def _runs_on(state: State, stalling: bool) -> bool:
    """A limit of the game's own would stop any play."""
    _play(state, 0, stalling)
    return bool(state.at_limit()[0])


def _patience(spec: Spec, returns: list[Array]) -> int:
    by_team = spec.team_means(np.array(returns)) if spec.sides > 1 else np.array(returns)
    if not np.ptp(by_team):
        return _STEPS_IN_VAIN
    return _STEPS if np.ptp(by_team, axis=1).any() else _STEPS_ALIKE


def _play(state: State, seed: int, stalling: bool = False) -> None:
    """At random, or always the first legal action, which stalls where a game lets it."""
    spec, row, rng = state.spec, np.arange(1), np.random.default_rng(seed)
    noise = np.zeros((spec.seats, spec.width))
    state.reset(row, np.array([seed]))
    while not state.over[0]:
        if not stalling:
            noise = spec.noise(rng, spec.seats)
        state.step(row, random_actions(spec, state.legal[0], noise)[None])
