"""Plays a game at random, to find faults in it before any training does."""

import json
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import SparringError
from sparring.core.game import Game
from sparring.core.notation import TextGame
from sparring.core.own_files import describe
from sparring.core.plugins import GAMES
from sparring.core.policy import View, random_actions
from sparring.core.state import WRITTEN, State, new_seeds
from sparring.games.adapters.faults import Fault, Hung, where
from sparring.games.adapters.game import OutsideGame
from sparring.games.adapters.settings import DEFAULT_STEPS
from sparring.games.adapters.symmetries import try_symmetries
from sparring.games.rivalry import FEWEST_GAMES, why_not_allies
from sparring.recipes.recipe import Recipe

_MOVES_SHOWN, _NAMES_SHOWN = 30, 4
# More games than this say no more of the teams.
_MOST_KEPT = 1000
# The games of a plain `sparring check`, as far as there is time for them.
_QUICK_GAMES, _QUICK_SEED, _QUICK_SECONDS = 100, 0, 10
_passed: set[str] = set()


class Finding(NamedTuple):
    test: str
    problem: str
    # None for a fault that no single game shows.
    seed: int | None
    moves: list[str]

    def __str__(self) -> str:
        if self.seed is None:
            return f"{self.test}: {self.problem}"
        return f"{self.test}: {self.problem}\n  {where(self.seed, self.moves, _MOVES_SHOWN)}"


class _Failed(Exception):
    """Its arguments are the test and the problem."""


class Checker:
    """Two copies play each game side by side. The first then plays a part of it again, so that
    the two begin the next game with different pasts."""

    def __init__(self, game: Game, seed: int) -> None:
        self.game = game
        self._spec = game.spec
        self._rng = np.random.default_rng(seed)
        adapter = game.adapter if isinstance(game, OutsideGame) else None
        self._new_state = game.unstacked_state if isinstance(game, OutsideGame) else game.new_state
        self._must_end = bool(adapter and adapter.must_end)
        self._teams_by_name = bool(adapter and adapter.teams_by_name)
        self._teams_inferred = bool(adapter and adapter.teams_inferred)
        # It is truncated at a number of steps that neither it nor the user chose.
        self.default_limit = bool(adapter and adapter.limit_unknown)
        self.steps = self.cut_off = self.at_limit = self.redeals = 0
        # Whether a mask ever ruled an action out, and whether any seat was ever paid.
        self.masked = self.rewarded = False
        # Whether a game was played beside its image under a symmetry.
        self.mirrored = False
        self._allowed = np.array([game.translator.allowed(at) for at in range(game.spec.seats)])
        self._moves: list[str] = []
        # Of each game, the seats' returns and their last rewards.
        self._payoffs: list[Array] = []

    def run(
        self,
        games: int,
        report: Callable[[int], None] = lambda done: None,
        deadline: float = math.inf,
    ) -> list[Finding]:
        """For each test that fails, the fault with the fewest moves. After `deadline`
        (monotonic) it plays only the games that it cannot do without."""
        guessed = self._teams_by_name and self._spec.seats > self._spec.sides
        fewest = FEWEST_GAMES if guessed else 1
        faults: dict[str, Finding] = {}
        with self._new_state(2) as state:
            for done, seed in enumerate(new_seeds(self._rng, games).tolist()):
                if done >= fewest and time.monotonic() > deadline:
                    break
                report(done)
                try:
                    played = self._play(state, seed)
                    if isinstance(self.game, TextGame):
                        self._read_back(self.game, seed, played)
                    self._look_for_leaks(state, seed, played)
                    continue
                except _Failed as failed:
                    test, problem = failed.args
                except Exception as error:
                    cause = error.__cause__ if isinstance(error, Fault) else None
                    test, problem = "rules", describe(cause or error)
                    if isinstance(cause, Hung):
                        return [Finding(test, problem, seed, self._moves)]
                if test not in faults or len(self._moves) < len(faults[test].moves):
                    faults[test] = Finding(test, problem, seed, self._moves)
        return [*faults.values(), *self._doubt_teams(), *([] if faults else self._try_symmetries())]

    def assumptions(self) -> list[str]:
        """What was taken of the game that its user might not expect."""
        game, spec, found = self.game, self._spec, []
        if spec.sides > 1 and not spec.has_rivals:
            line = f"The sides of {game.name} are judged on their returns, and not as rivals."
            if isinstance(game, OutsideGame) and game.adapter.rivalry_unknown:
                line += ' If they are, and the highest score wins, set game.teams = "each".'
            found.append(line)
        if self._teams_inferred and 1 < spec.sides < spec.seats:
            found.append(f"The teams of {game.name} are taken to be {list(spec.teams)}.")
        if self.default_limit and (self.at_limit or spec.longest == DEFAULT_STEPS):
            found.append(
                f"{game.name} has no limit of its own, and is cut off at {spec.longest:,} steps. "
                "game.max_steps changes that."
            )
        return found

    def _play(self, state: State, seed: int) -> list[Array]:
        spec = self._spec
        both = np.arange(2)
        played = []
        self._moves = []
        state.reset(both, np.array([seed, seed]))
        while True:
            self._inspect(state)
            if state.over[0]:
                break
            actions = random_actions(spec, state.legal[0], spec.noise(self._rng, spec.seats))
            played.append(actions[None])
            self._note(state, actions)
            state.step(both, np.stack([actions, actions]))
            self.steps += 1
        self.cut_off += not state.terminated[0].all()
        self.at_limit += int(state.at_limit()[0])
        self.rewarded |= bool(state.returns[0].any())
        if len(self._payoffs) < _MOST_KEPT:
            self._payoffs.append(np.array([state.returns[0], state.rewards[0]]))
        as_if_drawn = self.default_limit and spec.sides > 1 and not state.results()[0].any()
        if state.at_limit()[0] and (self._must_end or as_if_drawn):
            problem = f"it had not ended after {spec.longest:,} steps. If it need not, or needs"
            raise _Failed("endings", f"{problem} more, set game.max_steps.")
        return played

    def _doubt_teams(self) -> list[Finding]:
        game, spec = self.game, self._spec
        for team in range(spec.sides if self._payoffs else 0):
            seats = np.flatnonzero(np.array(spec.teams) == team)
            returns, last = np.array(self._payoffs)[:, :, seats].swapaxes(0, 1)
            why = why_not_allies(returns, last, self._teams_by_name, spec.sides == 1)
            if self._teams_inferred and np.ptp(returns, axis=1).any():
                why = "they are not always paid alike"
            if why:
                names = [game.translator.name(seat) for seat in seats[:_NAMES_SHOWN]]
                who = ", ".join([*names, "..."] if len(seats) > _NAMES_SHOWN else names)
                source = "their names" if self._teams_by_name else "game.teams"
                source = "their first games" if self._teams_inferred else source
                problem = (
                    f'{who} are one team by {source}, but {why}. Set game.teams = "each", or '
                    "list each agent's team, like game.teams = [0, 1, 0, 1]."
                )
                if not why_not_allies(returns, last, guessed=False, alone=True):
                    problem += ' If they are allies all the same, set game.teams = "one".'
                return [Finding("teams", problem, None, [])]
        return []

    def _try_symmetries(self) -> list[Finding]:
        game = self.game
        if not (isinstance(game, OutsideGame) and game.adapter.takes_turns):
            return []
        try:
            self.mirrored = try_symmetries(game.example(), self._rng)
        except Exception as error:
            return [Finding("symmetries", describe(error), None, [])]
        return []

    def _inspect(self, state: State) -> None:
        spec, acting = self._spec, state.acting[0]
        arrays = {"observations": state.observe_all()} | {k: getattr(state, k) for k in WRITTEN}
        for name in ("observations", "rewards"):
            if not np.isfinite(arrays[name][0]).all():
                raise _Failed("numbers", f"its {name} are not finite.")
        for name, (first, second) in arrays.items():
            if name in ("observations", "legal"):
                first, second = first[acting], second[acting]
            if not np.array_equal(first, second):
                raise _Failed(
                    "seeding",
                    f"two copies with one seed and the same moves differ in `{name}`. All luck "
                    "must come from the seed, with nothing shared or left from the last game.",
                )
        if not state.over[0] and not acting.any():
            raise _Failed("endings", "it is not over, and yet nobody is to act.")
        if (acting & state.terminated[0]).any():
            raise _Failed("endings", "an agent whose game has ended is still asked to act.")
        if (
            spec.heads
            and not np.logical_or.reduceat(state.legal[0, acting], spec.edges[:-1], 1).all()
        ):
            raise _Failed("masks", "a player who is to act has no legal action.")
        self.masked = self.masked or bool((state.legal[0] != self._allowed)[acting].any())

    def _read_back(self, game: TextGame, seed: int, played: list[Array]) -> None:
        """The text of a random step must give the seat to act the view that it had."""
        state, moves = game.init(np.array([seed])), self._moves
        steps = int(self._rng.integers(len(played)))
        self._moves = moves[:steps]
        for actions in played[:steps]:
            state.step(np.arange(1), actions)
        view = View.acting(state)
        game.show(state, int(view.seats[0]), [f"seat {seat}" for seat in range(game.spec.seats)])
        text = game.write_position(state)
        read = View.acting(game.read_position(text))
        for name in ("seats", "observations", "legal"):
            if not np.array_equal(getattr(view, name), getattr(read, name)):
                raise _Failed("text", f'the position "{text}" is read back with other `{name}`.')
        self._moves = moves

    def _look_for_leaks(self, state: State, seed: int, played: list[Array]) -> None:
        """Goes back to a random step, and changes there what a player cannot know."""
        row, steps = np.arange(1), int(self._rng.integers(len(played)))
        state.reset(row, np.array([seed]))
        self._moves = self._moves[:steps]
        for actions in played[:steps]:
            state.step(row, actions)
        seat = int(self._rng.choice(np.flatnonzero(state.acting[0])))
        before = state.observe_all()[0, seat].ravel().copy(), state.legal[0, seat].copy()
        if not state.redeal(0, seat, self._rng):
            return
        self.redeals += 1
        after = state.observe_all()[0, seat].ravel(), state.legal[0, seat]
        for what, old, new in zip(("observation", "mask"), before, after, strict=True):
            if len(changed := np.flatnonzero(old != new)):
                raise _Failed(
                    "leaks",
                    f"entry {changed[0]} of player {seat}'s {what} changes with what that player "
                    "cannot know.",
                )

    def _note(self, state: State, actions: Array) -> None:
        acted = (",".join(f"{x:.6g}" for x in action) for action in actions[state.acting[0]])
        self._moves.append("|".join(acted))


def check(
    game: Game,
    games: int,
    seed: int,
    report: Callable[[int], None] = lambda done: None,
    deadline: float = math.inf,
) -> Checker:
    """Raises the faults that it finds."""
    checker = Checker(game, seed)
    if faults := checker.run(games, report, deadline):
        raise SparringError("\n".join([f"{game.name} has faults.", *map(str, faults)]))
    return checker


def check_quickly(recipe: Recipe) -> list[str]:
    """For games that are not Sparring's own, and once in a process. Gives what was assumed."""
    game, key = recipe.make_game(), json.dumps(recipe.to_table()["game"])
    built_in = recipe.game.name in GAMES and not isinstance(game, OutsideGame)
    if built_in or key in _passed:
        return []
    checker = check(game, _QUICK_GAMES, _QUICK_SEED, deadline=time.monotonic() + _QUICK_SECONDS)
    _passed.add(key)
    return checker.assumptions()
