"""A recipe for a game that has none, from its traits and a few seeded games of random play."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.core.arrays import Array, Arrays
from sparring.core.copyable import Copyable
from sparring.core.game import Game
from sparring.core.matches import play_lineups
from sparring.core.policy import View
from sparring.games.adapters.from_turns import TurnCopy
from sparring.games.adapters.game import OutsideGame, PettingZooGame
from sparring.games.adapters.symmetries import board_cells, read_symmetries
from sparring.judges.nash_conv import is_small
from sparring.learners.muzero.algorithm import why_not_searchable

Table = dict[str, Any]

_SAMPLE_GAMES, _WIDTH = 16, 128
# On a smaller board, convolutions gain nothing.
_SMALLEST_BOARD = 16
_RESPONSE_STEPS = 200_000
_REPLAY_BYTES = 1 << 30
# Random playouts cost the square of a game's length.
_LONGEST_FOR_MCTS = 60
# A game is cut off at so many times the longest of the sample. Good play may be far longer.
_LIMIT_FACTOR, _SHORTEST_LIMIT = 10, 500


class _Sample(NamedTuple):
    """What random play shows."""

    lengths: Array  # [games]
    returns: Array  # [games, sides]

    @property
    def length(self) -> float:
        return float(self.lengths.mean())


def pick_rules(game: Game) -> tuple[Table, list[str]]:
    """What a `TurnGame`'s [game] table should state, and why."""
    if not (isinstance(game, OutsideGame) and isinstance(game.adapter, TurnCopy)):
        return {}, []
    spec, (lengths, returns) = game.spec, _sample(game)
    table: Table = {}
    reasons = []
    cooperates = returns.any() and not np.ptp(returns, axis=1).any()
    if game.adapter.rivalry_unknown and spec.sides > 1 and not (spec.has_rivals or cooperates):
        table["teams"] = list(spec.teams)
        reasons.append("Goal: the highest score wins. If not, set game.result = return.")
    # Two agents that always make their best move could go round in circles.
    limit = max(_SHORTEST_LIMIT, 100 * math.ceil(_LIMIT_FACTOR * lengths.max() / 100))
    if game.adapter.limit_unknown and (spec.has_rivals or table) and limit < spec.longest:
        table["max_steps"] = limit
    return table, reasons


def pick_recipe(
    game: Game, learner: Any = None, own_net: bool = False, of_rules: Sequence[str] = ()
) -> Table:
    """All but its [game] table. Its description says what was picked, and why. A `learner` that
    the user has named gets what suits the game, if it is one of those that are picked."""
    sample, obstacle = _sample(game), why_not_searchable(game)
    searches = not obstacle and learner in (None, "muzero")
    if searches:
        table, reasons = _alphazero(game, sample)
    elif learner in (None, "ppo"):
        table, reasons = _ppo(game, obstacle)
    else:
        table, reasons = {"learner": {"name": learner}}, [f"Learner: {learner}, as asked."]
    if own_net:
        # It is given the observation as it is.
        net = table["learner"].get("net", {})
        net |= {"normalise": False} | ({"kind": "mlp", "width": _WIDTH} if searches else {})
        reasons[1:] = ["Network: your own module, and then dense layers."]
    if "net" in table["learner"] and _is_seen_from_the_seat(game):
        table["learner"]["net"]["sees_seat"] = False
        reasons.append(
            "Seats: each sees the game from its own side, so the net is not told its seat. If "
            "their rules differ and observe does not show that, set learner.net.sees_seat = true."
        )
    judges, why = _judges(game, sample, searches)
    description = "\n".join([f"Picked for {game.name}:", *of_rules, *reasons, why])
    return table | {"description": description, "judges": judges, "limit": {"budget": "15m"}}


def _sample(game: Game) -> _Sample:
    lineup = np.zeros((1, game.spec.sides), np.int64)
    at_random = [game.baseline(game.reference_baseline)]
    waves = play_lineups(game, at_random, lineup, _SAMPLE_GAMES, seed=0)
    parts = [(w.state.steps[: w.games].copy(), w.state.team_returns()[: w.games]) for w in waves]
    return _Sample(*map(np.concatenate, zip(*parts, strict=True)))


def _is_seen_from_the_seat(game: Game) -> bool:
    """Whether a `TurnGame` mostly shows the mover something else than it shows the next player."""
    if not (isinstance(game, OutsideGame) and isinstance(game.adapter, TurnCopy)):
        return False
    differs = []

    def compare(view: View) -> Arrays:
        for table, seat in zip(view.tables or (), view.seats.tolist(), strict=True):
            seen = [table.game.observe(each) for each in (seat, (seat + 1) % game.spec.seats)]
            differs.append(not np.array_equal(*seen))
        return {}

    lineup = np.zeros((1, game.spec.sides), np.int64)
    # A game need not be able to show anything to a player who is not to move.
    with contextlib.suppress(Exception):
        list(play_lineups(game, [game.baseline(game.reference_baseline)], lineup, 4, 0, compare))
        return bool(np.mean(differs) > 0.5)
    return False


def _has_chance(game: Game) -> bool:
    return isinstance(game, OutsideGame) and game.copies.has_chance


def _alphazero(game: Game, sample: _Sample) -> tuple[Table, list[str]]:
    spec, chance = game.spec, _has_chance(game)
    net, about_net = _search_net(game)
    search: Table = {"simulations": 16}
    test_search: Table = {"simulations": 100}
    # Returns reach back over a fixed part of a game, however long it is.
    td_lambda = round(float(np.clip(1 - 6 / sample.length, 0.8, 0.98)), 2)
    targets: Table = {"discount": 1.0 if chance else 0.995, "td_lambda": td_lambda, "td_steps": 200}
    if chance:
        # Each move costs several outcomes, so it looks about one move ahead. Values differ little.
        search = {"simulations": min(max(spec.choices, 4), 16), "value_scale": 0.5}
        test_search = search | {"simulations": 2 * search["simulations"], "root": "gumbel"}
    elif game.stake is None:
        # The gate needs up to 16 times as many games.
        test_search = {"simulations": 16, "root": "gumbel"}
    if game.has_winners:
        net["bins"] = 3
    else:
        net["bins"] = 101
        for each in (search, test_search):
            each["span"] = float(sample.returns.std()) or 1.0
        # Good play may earn far more than random play does. A round bound suits small changes of
        # the rules too, and so lets `--from` keep the values.
        digits = math.ceil(math.log10(max(np.abs(sample.returns).max(), 1)))
        targets["value_bound"] = game.stake or 100 * 10**digits
    is_slow_to_play = isinstance(game, OutsideGame) and net["kind"] == "mlp" and not chance
    row_bytes = 4 * (spec.size + spec.choices)
    learner = {
        "name": "muzero",
        "model": "rules",
        "net": net,
        "search": search,
        "test_search": test_search,
        "targets": targets,
        "explore": {
            "opening": 0 if chance else min(8, int(sample.length / 6)),
            "random_moves": round(min(0.05, 2 / sample.length), 3),
        },
        "replay": {
            "positions": max(2048, min(500_000, _REPLAY_BYTES // row_bytes)),
            "recent": 0.33,
            "ratio": 8 if is_slow_to_play else 4,
        },
        "fit": {"rate": 0.005},
    }
    # Enough games at once that a call of the net costs less than their moves.
    steps = int(np.clip(128 * sample.length, 2048, 6144))
    self_play = {"steps_per_tick": steps, "ticks_per_round": 20, "lag": 1}
    why = "nothing is hidden, and the game can be copied"
    if chance:
        why += ". Its search samples the outcomes of chance"
    reasons = [f"Learner: AlphaZero, as {why}.", f"Network: {about_net}."]
    return {"learner": learner, "self_play": self_play}, reasons


def _search_net(game: Game) -> tuple[Table, str]:
    if isinstance(game, Copyable):
        shape, symmetries = game.features(game.blank[None]).shape[1:], len(game.action_maps)
    else:
        assert isinstance(game, OutsideGame)
        cells, symmetries = (
            board_cells(game.example()),
            len(read_symmetries(game.example()).actions),
        )
        shape = (1, 1, 0) if cells is None else cells.shape
    net: Table = {"kind": "mlp", "width": _WIDTH, "normalise": True}
    about = "an MLP, as the observation is no board"
    if shape[0] * shape[1] >= _SMALLEST_BOARD:
        net |= {"kind": "resnet", "width": 32}
        about = "a ResNet, as the observation is a board of {} x {} with {} planes".format(*shape)
    elif shape[0] * shape[1] > 1:
        about = f"an MLP, as a board of {shape[0]} x {shape[1]} is too small for convolutions"
    if symmetries > 1:
        about += f". Its data is augmented by {symmetries} symmetries"
    return net, about


def _ppo(game: Game, obstacle: str) -> tuple[Table, list[str]]:
    spec = game.spec
    learner: Table = {
        "name": "ppo",
        "epochs": 2,
        "net": {"layers": [_WIDTH] * 2, "activation": "relu", "normalise": spec.dtype != "uint8"},
        "fit": {"batch": 512, "rate": 0.002, "rate_decay": 0.002},
    }
    self_play = {"steps_per_tick": 4096, "ticks_per_round": 100, "lag": 1}
    why = f"AlphaZero does not fit: {obstacle}" if obstacle else "asked"
    if isinstance(game, PettingZooGame) and spec.hidden_information and game.adapter.takes_turns:
        why += " (if not, set game.hidden_information = false)"
    if spec.sides > 1 and spec.heads:
        learner |= {"discount": 1.0 if spec.has_rivals else 0.99, "trace": 0.8, "entropy": 0.0}
        learner |= {"averaging": 0.2, "magnet": {"weight": 0.3}}
        about = f"regularised PPO, as {why}. Its magnet keeps self-play from cycling"
    else:
        learner |= {"epochs": 4, "fit": {"batch": 256, "rate": 0.001, "rate_decay": 0.002}}
        self_play["ticks_per_round"] = 30
        about = f"PPO, as {why}"
    net = "convolutions, as it has planes" if len(spec.shape) == 3 else "an MLP, as it is flat"
    reasons = [f"Learner: {about}.", f"Network: for the observation, {net}."]
    return {"learner": learner, "self_play": self_play}, reasons


def _judges(game: Game, sample: _Sample, searches: bool) -> tuple[Table, str]:
    spec = game.spec
    # A look takes a few seconds. Chance hides small gains, and so calls for more games.
    moves = 400_000 if not searches else 100_000 if _has_chance(game) else 10_000
    if game.stake is None:
        # The gate then takes up to 16 times as many.
        moves //= 8
    games = 2 ** int(
        np.log2(np.clip(moves / sample.length, 64 if game.stake else 32, 8192)).round()
    )
    if spec.sides == 1:
        return {
            "return": {"games": games}
        }, "Judges: the mean return decides, as there is one team."
    judges: Table = {"champion": {"games": games, "share": 0.08}}
    why = "a match against the champion decides"
    shown = {"games": max(64, games // 4), "share": 0.01, "gate": False}
    if spec.hidden_information and is_small(game):
        judges, why = {"nashconv": {"share": 0.05}}, "exact NashConv decides, as the game is small"
    elif spec.has_rivals and not searches:
        # The agent's moves cost as much as the response's own.
        steps = _RESPONSE_STEPS // spec.sides
        judges["learned-response"] = shown | {"games": games // 2, "share": 0.08, "steps": steps}
        why += ". A learned best response shows how far the agent can be exploited"
    if not spec.has_rivals:
        judges["return"] = shown
    judges["vs-random"] = shown | {"kind": "match", "opponent": game.reference_baseline}
    if searches and sample.length <= _LONGEST_FOR_MCTS and not _has_chance(game):
        judges["vs-mcts"] = shown | {"kind": "match", "opponent": "mcts", "games": 64}
        why += ". Plain MCTS is a yardstick"
    return judges, f"Judges: {why}."
