"""Players that are not trained, by name: a game's baselines, plain MCTS, bots and GTP engines."""

from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.own_files import file_of, short_name, split_arguments
from sparring.core.policy import Policy
from sparring.games.adapters.bots import Bot
from sparring.games.adapters.game import OutsideGame
from sparring.gtp.engine import Engine
from sparring.search.playouts import Mcts

GTP = "gtp:"


def find_opponent(game: Game, name: str) -> Policy:
    """`expert`, `mcts`, `mcts(simulations=400)`, `bots.py:Minimax(depth=4)` or `gtp:COMMAND`."""
    if name.startswith(GTP):
        return Engine(game, name.removeprefix(GTP))
    if file_of(name):
        if not isinstance(game, OutsideGame):
            raise InputError(
                f"The bot {short_name(name)} needs a TurnGame, and {game.name} is not one."
            )
        if game.copies.obstacle:
            raise InputError(
                f"A bot is handed a copy of the game, and {game.name} cannot be copied: "
                f"{game.copies.obstacle}."
            )
        return Bot(name, game.copies.redeals_luck)
    if name.lower().endswith(".py"):
        raise InputError(f"Name the class too, as in {name}:MyBot.")
    kind, arguments, named = split_arguments(name)
    if kind != "mcts" or name in game.baselines():
        return game.baseline(name)
    if len(arguments) + len(named) > 1 or named.keys() - {"simulations"}:
        raise InputError("mcts takes one argument, as in mcts(simulations=400).")
    return Mcts(game, *arguments, **named)
