"""MuZero's three parts. Torch is imported only when one is made, so a bad recipe fails fast."""

import math

from sparring.core.arrays import Arrays
from sparring.core.copyable import Copyable, Positions, SolvesEndgames
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.learner import Actor, Algorithm, Learner
from sparring.games.adapters.game import OutsideGame
from sparring.games.boards.game import Board
from sparring.games.boards.in_a_row import InARow
from sparring.learners.muzero.observed import ObservedPositions, TurnPositions
from sparring.learners.muzero.records import SearchRecords
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.search.policy import SearchPolicy


class MuZero(Algorithm):
    Settings = MuZeroSettings
    title = "MuZero"
    cannot_learn: tuple[str, ...] = (
        "hidden information",
        "simultaneous moves",
        "continuous actions",
        "several action heads",
        "instances of many sizes",
    )
    replays = splits_batches = plays_league = True
    catches_up = True
    settings: MuZeroSettings
    records: SearchRecords

    def __init__(self, game: Game, settings: MuZeroSettings) -> None:
        copies = settings.model == "rules" and not isinstance(game, Copyable)
        if not copies:
            self.cannot_learn += ("several players in a team", "more than two sides")
        super().__init__(game, settings)
        net = settings.net
        self.positions: Positions = (
            game if isinstance(game, Copyable) else ObservedPositions(game, net.sees_seat)
        )
        self.learning_share = 0.5 if isinstance(game, Copyable) else 0.15
        if copies:
            self.positions = _turn_positions(game, settings)
            # Its actors step the game in Python for every simulation.
            self.light_learner = True
        elif (net.kind != "mlp" or net.history) and not isinstance(game, Copyable):
            raise InputError(
                f"The actions of {game.name} have no places on a board, so a learned model needs "
                'net.kind = "mlp" and net.history = 0.'
            )
        elif net.kind == "resnet" and len(game.spec.shape) < 3:
            raise InputError(f"A ResNet needs a board, and {game.name} has none. Use an mlp.")
        if net.kind == "graph" and not isinstance(game, InARow):
            raise InputError('learner.net.kind = "graph" is for tictactoe, connect4 and gomoku.')
        self.records = SearchRecords(game, self.positions)
        if net.module and (net.kind != "mlp" or net.history):
            raise InputError('learner.net.module needs net.kind = "mlp" and net.history = 0.')
        if net.patterns and not (net.kind == "mlp" and isinstance(game, Board) and game.patterns):
            raise InputError("learner.net.patterns is for an mlp on Othello.")
        if endgame := max(settings.search.endgame, settings.test_search.endgame):
            if not (settings.model == "rules" and isinstance(game, SolvesEndgames)):
                raise InputError("A search's endgame is for AlphaZero on Othello or Connect Four.")
            if endgame > game.most_solved:
                raise InputError(
                    f"A search's endgame is at most {game.most_solved} in {game.name}, "
                    f"not {endgame}."
                )
        if settings.value_bound(self.positions) == math.inf:
            raise InputError(f"{game.name} need never end: set learner.targets.discount below 1.")
        if settings.search.simulations < 2:
            raise InputError("learner.search.simulations must be at least 2 for self-play.")

    def check_goal(self) -> None:
        game = self.game
        if self.positions.alternate and not game.spec.has_rivals:
            message = (
                f"MuZero plays to beat the other player, and in {game.name} one's gain need not "
                "be the other's loss. Use ppo."
            )
            if hasattr(game.settings, "result"):
                message += " If the higher reward wins, set game.teams = [0, 1]."
            raise InputError(message)

    def with_less_search(self, share: float) -> list[str]:
        search = self.settings.test_search
        if not search.simulations:
            return []
        # Each doubling gains about as much.
        changes = {"simulations": round(search.simulations**share) if share else 0}
        if search.endgame:
            changes["endgame"] = round(search.endgame * share)
        return [f"learner.test_search.{key}={value}" for key, value in changes.items()]

    def actor(self, device: str = "cpu") -> Actor:
        from sparring.learners.muzero.actor import MuZeroActor

        return MuZeroActor(self.records, self.positions, self.settings, device)

    def learner(self, seed: int, device: str) -> Learner:
        from sparring.learners.muzero.learner import MuZeroLearner

        return MuZeroLearner(self.records, self.positions, self.settings, seed, device)

    def policy(self, exported: Arrays, device: str) -> SearchPolicy:
        from sparring.learners.muzero.nets import make_net
        from sparring.learners.muzero.planner import NetPlanner
        from sparring.learning.tensors import load_module

        net = make_net(self.positions, self.settings, 0, device)
        load_module(net, exported)
        planner = NetPlanner(net, self.settings)
        return SearchPolicy(self.positions, planner, self.settings.test_search)


def why_not_searchable(game: Game) -> str:
    """Why AlphaZero cannot search with the game's true rules. Empty if it can."""
    if isinstance(game, Copyable):
        return ""
    if game.spec.hidden_information:
        return "it has hidden information"
    if not isinstance(game, OutsideGame):
        return "it cannot be copied in mid-game"
    if game.copies.obstacle:
        return f"it cannot be copied in mid-game: {game.copies.obstacle}"
    if game.copies.draws_ahead:
        return (
            "it draws luck that no player sees yet, and a copy would know it. Draw it only when "
            "it is needed, or define redeal"
        )
    return "it stacks frames" if game.settings.frames > 1 else ""


def _turn_positions(game: Game, settings: MuZeroSettings) -> TurnPositions:
    if obstacle := why_not_searchable(game):
        raise InputError(f"AlphaZero cannot search {game.name}, as {obstacle}.")
    assert isinstance(game, OutsideGame)
    if settings.net.history or (settings.reanalyse.ratio and settings.reanalyse.policies):
        raise InputError(
            f"Stored positions of {game.name} are only observations. AlphaZero needs "
            "net.history = 0 for it, and can reanalyse only with reanalyse.policies = false."
        )
    return TurnPositions(game, settings.net.sees_seat, as_board=settings.net.kind == "resnet")
