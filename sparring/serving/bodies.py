"""What requests and answers hold. These make the OpenAPI document."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictInt

_LEVEL = "From 1, the easiest. By default the service's own"
MOST_SAMPLES, MOST_POLISH_SECONDS = 256, 10


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Begin(_Request):
    seat: StrictInt = Field(default=0, ge=0, description="Counted from 0")
    level: StrictInt | None = Field(default=None, description=_LEVEL)


class Act(_Request):
    position: str | None = Field(default=None, max_length=10_000, examples=["4453"])
    observation: Any = Field(
        default=None, description="In place of a position, as the game gives it"
    )
    legal: Any = Field(default=None, description="The legal actions, or a mask of them")
    seat: StrictInt | str | None = Field(
        default=None, description="Whose observation it is; by default 0"
    )
    level: StrictInt | None = Field(default=None, description=_LEVEL)
    session: str | None = Field(
        default=None, description="Keeps one version, and the agent's memory"
    )


class Solve(_Request):
    # Never text, which would be taken for the name of a file.
    instance: list[Any] | dict[str, Any] = Field(examples=[[[0, 0], [1, 2], [3, 1], [2, 2]]])
    agents: StrictInt = Field(examples=[2])
    samples: StrictInt = Field(default=1, ge=1, le=MOST_SAMPLES)
    polish: float = Field(
        default=0, ge=0, le=MOST_POLISH_SECONDS, description="Seconds of local search"
    )


class Move(_Request):
    move: str = Field(max_length=200)


class Answer(BaseModel):
    version: int | None = Field(description="Of the model that answered. None for a baseline")
    level: int | None


class Action(Answer):
    action: Any
    policy: dict[str, float] = Field(description="The probability of each legal action")


class Opened(Answer):
    session: str
