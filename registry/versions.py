"""What the registry knows of a version, and how that is kept in MLflow's tags."""

import contextlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.formats import Format, Malformed

TAGS_FORMAT = Format("tags", 1)
# The time at which `gc` removed a version's bundle. Its record stays.
REMOVED = "removed"
# The hash of the weights that outside agents play with.
ACTING = "acting_sha256"


@dataclass(frozen=True)
class Origin:
    """How a version came to be. Round, tick, steps and seconds count along its own ancestry."""

    sha256: str  # of the bundle's manifest
    parent: int  # 0 for none
    round: int
    tick: int
    steps: int
    game: str
    rules_version: int
    records_sha256: str
    checkpoint: str  # a key of the store
    checkpoint_sha256: str
    seconds: int = 0
    phase: str = ""  # its name

    def same_round(self, other: "Origin") -> bool:
        """Whether one is the other played again, as after a kill just before staging moved."""
        keys = ("parent", "sha256", "records_sha256")
        return all(getattr(self, key) == getattr(other, key) for key in keys)

    def to_tags(self) -> dict[str, str]:
        return {key: str(value) for key, value in TAGS_FORMAT.stamp(asdict(self)).items()}


@dataclass(frozen=True)
class Version:
    model: str
    number: int
    source: str
    origin: Origin
    tags: dict[str, str]

    def __str__(self) -> str:
        return f"{self.model}@{self.number}"

    def is_same(self, other: "Version") -> bool:
        """Tags change, and a model that is made anew uses its numbers again."""
        return (self.number, self.origin) == (other.number, other.origin)

    @property
    def removed(self) -> bool:
        return REMOVED in self.tags

    @property
    def evidence(self) -> dict[str, Any] | None:
        """What the gate found, if it ran."""
        return self.read_tags("evidence").get("")

    @property
    def scores(self) -> dict[str, Any]:
        return self.read_tags("score.")

    def read_tags(self, prefix: str) -> dict[str, Any]:
        """The JSON objects in tags, by the rest of their keys. MLflow's UI lets people add and
        edit tags, so any other text is passed over."""
        found = {}
        for key, text in sorted(self.tags.items()):
            with contextlib.suppress(ValueError):
                if key.startswith(prefix) and isinstance(value := json.loads(text), dict):
                    found[key.removeprefix(prefix)] = value
        return found

    @classmethod
    def from_mlflow(cls, found: Any) -> "Version":
        label, tags = f"{found.name}@{found.version}", dict(found.tags)
        try:
            origin = TAGS_FORMAT.read(Origin, tags, label)
        except Malformed:
            raise SparringError(f"{label} was not made by Sparring, or lost its tags.") from None
        return cls(found.name, int(found.version), found.source, origin, tags)
