"""The shortest way to write a game of one's own."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any


class TurnGame(ABC):
    """One game, in which players move one at a time. A recipe's `game.options` go to `__init__`."""

    players: int = 2
    # Actions are the numbers below this.
    actions: int
    hidden_information: bool = False
    # Each player's team, like [0, 1, 0, 1]. By default it is inferred from the scores.
    teams: Sequence[int] | None = None
    # Rows and columns, if an observation is planes of that size.
    board_shape: tuple[int, int] | None = None
    # The seconds after which a move is taken to hang.
    move_timeout: float = 30

    @abstractmethod
    def reset(self, rng: Any) -> None:
        """Starts a game. All of its luck must come from `rng`, a NumPy generator."""

    @abstractmethod
    def to_move(self) -> int | None:
        """The player, counted from 0. None once the game is over."""

    @abstractmethod
    def legal(self) -> Sequence[int]:
        """The actions that the player to move may take."""

    @abstractmethod
    def observe(self, player: int) -> Any:
        """What the player knows, as numbers of about the size of 1, and always as many."""

    @abstractmethod
    def play(self, action: int) -> None: ...

    @abstractmethod
    def scores(self) -> Sequence[float]:
        """What each player has gained so far."""

    def redeal(self, player: int, rng: Any) -> None:  # noqa: B027
        """Changes all that the player cannot know, so that `sparring check` can look for leaks."""

    def symmetries(self, observation: Any, policy: Any) -> Sequence[tuple[Any, Any]]:
        """Both arrays, mirrored or turned in each way that leaves the rules as they are. `policy`
        has an entry for each action."""
        return []

    def action_name(self, action: int) -> str:
        return str(action)

    def show(self, player: int) -> str:
        """The game as the player may see it."""
        if type(self).__str__ is not object.__str__ and not self.hidden_information:
            return str(self)
        return f"{self.observe(player)}\n(The observation. Define show(player) for a better view.)"


def call_optional(game: TurnGame, name: str, *arguments: Any) -> Any:
    """One of the optional methods. A class may use its name for something else of its own."""
    try:
        inspect.signature(method := getattr(game, name)).bind(*arguments)
    except TypeError:
        return getattr(TurnGame, name)(game, *arguments)
    return method(*arguments)
