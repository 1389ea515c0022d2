"""Settings of outside games."""

from dataclasses import dataclass
from typing import Any, Literal

from sparring.core.limits import MAX_SIDES
from sparring.core.settings import setting
from sparring.games.wrappers import MOST_FRAMES

MAX_STEPS = 30_000
# For a game that has no limit of its own.
DEFAULT_STEPS = 1000


@dataclass(frozen=True)
class OutsideSettings:
    options: dict[str, Any] = setting({}, "Arguments with which the game is made")
    max_steps: int = setting(
        0, "Cuts a game off; 0 is the game's own limit, or else 1,000", low=0, high=MAX_STEPS
    )
    frames: int = setting(1, "Observations that are stacked", low=1, high=MOST_FRAMES)
    largest_reward: float = setting(1.0, "Of one step, for search in a game of points", low=1e-9)


Teams = Literal["auto", "one", "each"] | tuple[int, ...]
_TEAMS = "auto: inferred; one: all allies; each: all rivals; or each player's, like [0, 1, 0, 1]"


@dataclass(frozen=True)
class OpenSpielSettings(OutsideSettings):
    id: str = setting("", "The game's short name, like breakthrough")
    teams: Teams = setting("auto", _TEAMS, low=0, high=MAX_SIDES - 1)


@dataclass(frozen=True)
class SpaceSettings(OutsideSettings):
    picture_size: int = setting(84, "Larger pictures are shrunk to this side", low=8, high=512)


@dataclass(frozen=True)
class GymnasiumSettings(SpaceSettings):
    id: str = setting("", "The environment's id, like Pendulum-v1")
    pixels: bool = setting(False, "It is seen as it is rendered, in grey")


@dataclass(frozen=True)
class TeamSettings(SpaceSettings):
    teams: Teams = setting("auto", _TEAMS, low=0, high=MAX_SIDES - 1)
    result: Literal["win", "reward", "survivors", "return"] = setting(
        "win",
        "Of rivals: win, by the higher reward; reward, the lead; survivors. return: no rivals",
    )
    hidden_information: bool = setting(True, "A PettingZoo agent sees only a part of the game")


@dataclass(frozen=True)
class PettingZooSettings(TeamSettings):
    id: str = setting("", "Like classic/tictactoe-v3, or a module, like mpe2.simple_tag_v4")
