"""Plain MCTS: even priors, and one random playout for a value. It needs no training."""

import random
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sparring.core.arrays import Array, sample_rows
from sparring.core.copyable import Copyable, Frames
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.policy import Decision, Policy, View
from sparring.core.settings import validate
from sparring.games.adapters.copying import Chance
from sparring.games.adapters.game import OutsideGame
from sparring.games.adapters.turn_game import TurnGame
from sparring.search.copies import CopiesModel, LeafEvaluator
from sparring.search.mcts import MAX_SIMULATIONS, SearchResult, SearchSettings, search
from sparring.search.policy import RulesModel

# Where something is hidden, the simulations are shared among so many deals of it.
_DETERMINIZATIONS = 5
_NEVER = np.float32(-np.inf)


class Mcts(Policy):
    greedy = True

    def __init__(self, game: Game, simulations: int = 100) -> None:
        if obstacle := why_no_mcts(game):
            raise InputError(f"mcts cannot play {game.name}: {obstacle}.")
        self._game = game
        self._deals = _DETERMINIZATIONS if game.spec.hidden_information else 1
        total = validate(int, simulations, "simulations", 1, MAX_SIMULATIONS)
        # A playout is a noisy value, so it explores more than a search with a net does.
        self._settings = SearchSettings(
            -(-total // self._deals), "puct", exploration=3, span=1e-6, rescale=True, outcomes=3
        )
        if game.has_winners:
            self._settings = replace(self._settings, span=1.0, rescale=False)

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        moves = self._visits(view, int(noise[0, 0] * 2**31)).argmax(axis=1)
        return Decision(moves[:, None], np.zeros(len(moves), np.float32), memory)

    def probabilities(self, view: View) -> Array:
        visits = self._visits(view, 0)
        return np.asarray(visits / visits.sum(axis=1, keepdims=True))

    def _visits(self, view: View, seed: int) -> Array:
        game, legal = self._game, view.legal
        if isinstance(game, Copyable):
            result = self._search_positions(game, view, np.random.default_rng(seed))
        else:
            assert isinstance(game, OutsideGame)
            result = self._search_copies(game, view, seed)
        # The search's own choice wins among equally visited moves.
        result.visits[np.arange(len(result.moves)), result.moves] += 0.01
        return np.asarray(result.visits.reshape(len(legal), self._deals, -1).sum(axis=1))

    def _search_positions(
        self, game: Copyable, view: View, rng: np.random.Generator
    ) -> SearchResult:
        def evaluate(frames: Frames) -> tuple[Array, Array]:
            positions = frames.positions[:, 0]
            return _even(game.legal(positions), rng), _playouts(game, positions, rng)

        roots, sign = game.frames(view, 0), -1.0 if game.spec.seats == 2 else 1.0
        model = RulesModel(game, evaluate, roots, self._settings.simulations, sign)
        return search(model, *evaluate(roots), self._settings)

    def _search_copies(self, game: OutsideGame, view: View, seed: int) -> SearchResult:
        if view.tables is None:
            raise InputError("mcts needs the game itself, and not an observation.")
        spec, chance, rng = game.spec, Chance(seed), np.random.default_rng(seed)
        tables = [table for table in view.tables for _ in range(self._deals)]
        if spec.hidden_information:
            tables = [table._replace(game=chance.detach(table.game)) for table in tables]
            for table in tables:
                table.game.redeal(table.game.to_move(), rng)

        def evaluate(scores: list[Any], teams: Array, legal: Array) -> tuple[Array, Array]:
            now, final = np.array(scores, float).swapaxes(0, 1)
            over = np.ones(len(now), bool)
            return _even(legal, rng), spec.payoffs(final, over) - spec.payoffs(now, ~over)

        playout = partial(_playout, chance, random.Random(seed), spec.longest)
        model = CopiesModel(
            game, LeafEvaluator(playout, evaluate), tables, self._settings, 1, chance
        )
        legal, teams = (each.repeat(self._deals, axis=0) for each in (view.legal, view.teams))
        values = np.zeros((len(tables), spec.sides), np.float32)
        return search(model, _even(legal, rng), values, self._settings, movers=teams)


def why_no_mcts(game: Game) -> str:
    """Empty where it can play."""
    if isinstance(game, Copyable):
        return ""
    if not isinstance(game, OutsideGame):
        return "it cannot be copied in mid-game"
    copies = game.copies
    if copies.obstacle:
        return f"it cannot be copied: {copies.obstacle}"
    if copies.draws_ahead or (game.spec.hidden_information and not copies.can_redeal):
        return "a copy would show it what players cannot know, as the game has no redeal"
    return ""


def _even(legal: Array, rng: np.random.Generator) -> Array:
    """Logits. They differ a little, so that no move is always tried first."""
    return np.where(legal, rng.random(legal.shape, np.float32) * np.float32(1e-3), _NEVER)


def _playout(chance: Chance, rng: random.Random, most: int, game: TurnGame, seat: int) -> Any:
    """The scores now, and at the end."""
    now, game = list(game.scores()), chance.copy(game)
    for _ in range(most):
        legal = list(game.legal())
        game.play(int(legal[int(rng.random() * len(legal))]))
        if game.to_move() is None:
            break
    return now, game.scores()


def _playouts(game: Copyable, positions: Array, rng: np.random.Generator) -> Array:
    """The returns [n] to the player to move."""
    values, rows, sign = np.zeros(len(positions), np.float32), np.arange(len(positions)), 1
    going = np.ones(len(rows), bool)
    for _ in range(game.spec.longest):
        legal = game.legal(positions)
        going &= legal.any(axis=1)
        if not len(rows := rows[going]):
            break
        moves = sample_rows(legal[going].astype(np.float32), rng.random(len(rows)))
        positions, rewards, terminated = game.advance(positions[going], moves)
        values[rows] += sign * rewards
        sign, going = -sign if game.spec.seats == 2 else sign, ~terminated
    return values
