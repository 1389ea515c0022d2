"""The types of flows' parameters, from which Prefect makes its forms and checks what is entered."""

from typing import Annotated

from pydantic import Field

from sparring.core.limits import MAX_ACTORS, MAX_GAMES

_DURATION = r"^\s*([0-9]+(\.[0-9]+)?\s*[smhdSMHD]\s*)+$"

RecipeName = Annotated[
    str,
    Field(description="A built-in recipe, or the whole path of a TOML file or of game.py:Class"),
]
Source = Annotated[str | None, Field(description="An agent whose weights a new model starts from")]
ModelName = Annotated[str, Field(description="A registered model")]
NewName = Annotated[str | None, Field(description="The model; by default the recipe's name")]
AgentName = Annotated[str, Field(description="MODEL, MODEL@staging, MODEL@7 or GAME:BASELINE")]
Rounds = Annotated[Annotated[int, Field(ge=1)] | None, Field(description="Stop after so many")]
Budget = Annotated[
    Annotated[str, Field(pattern=_DURATION)] | None,
    Field(description="Stop within 90s, 15m, 5h, ..."),
]
Actors = Annotated[
    Annotated[int, Field(ge=0, le=MAX_ACTORS)] | None,
    Field(description="By default, what fits the machine"),
]
Seed = Annotated[
    Annotated[int, Field(ge=0)] | None, Field(description="By default the model's, or the recipe's")
]
Settings = Annotated[list[str] | None, Field(description="Changes to the recipe, each key=value")]
Games = Annotated[
    Annotated[int, Field(ge=1, le=MAX_GAMES)] | None, Field(description="Over all seats")
]
FreshSeed = Annotated[int, Field(ge=0, description="The same seed deals the same games")]
