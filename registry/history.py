"""How a model's stages came to be where they are, read from the tags of its versions.

MLflow keeps no history of aliases. Each of our moves says where the stages were before it, so a
gap between two moves shows that a person moved an alias in MLflow.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sparring.errors import SparringError
from sparring.registry.evidence import grounds
from sparring.registry.models import Registry
from sparring.registry.names import PRODUCTION, STAGING
from sparring.registry.versions import Version

MOVE_FORMAT = 1
MOVE_TAG = "move."
BY_HAND = "moved by hand in MLflow"

Action = Literal["gate", "promote", "rollback", "pin", "unpin", "alias", "round"]
Aliases = dict[str, int | None]


@dataclass(frozen=True)
class Move:
    action: Action
    # None for a move that was made in MLflow, and has not been recorded since.
    time: str | None
    reason: str
    # Only the stages that moved.
    before: Aliases
    after: Aliases
    # False if it was worked out from other tags.
    recorded: bool = True


class History:
    def __init__(self, registry: Registry, model: str) -> None:
        self.stages = registry.stages(model)
        self.versions = {version.number: version for version in registry.versions(model)}
        known = (move for version in self.versions.values() for move in _moves_to(version))
        in_order = sorted(known, key=lambda move: datetime.fromisoformat(move.time or ""))
        self.moves = [move for move in self._with_gaps(in_order) if move.action != "round"]

    def ancestry(self, number: int | None) -> set[int]:
        """A version and all that it was trained from."""
        found: set[int] = set()
        while number and number not in found:
            found.add(number)
            number = self.versions[number].origin.parent if number in self.versions else None
        return found

    def rolled_back(self) -> set[int]:
        """The versions that a rollback left behind, and that nobody has returned to since."""
        bad: set[int] = set()
        for move in self.moves:
            if move.action == "rollback":
                bad = bad.union(*map(self.ancestry, move.before.values()))
                bad -= self.ancestry(move.after[PRODUCTION])
            elif move.action != "gate":
                bad -= set(move.after.values())
        return bad

    def champions(self) -> list[int]:
        """Production, then those to which one rollback after another would return."""
        stack: list[int] = []
        for move in self.moves:
            if (number := move.after.get(PRODUCTION)) is None:
                continue
            if move.action == "rollback" and number in stack:
                del stack[stack.index(number) :]
            stack = [*(other for other in stack if other != number), number]
        bad = self.rolled_back()
        return [n for n in reversed(stack) if n in self.versions and n not in bad]

    def _with_gaps(self, moves: list[Move]) -> Iterator[Move]:
        standing: Aliases = {STAGING: None, PRODUCTION: None}
        for move in [*moves, Move("round", None, "", self.stages, {})]:
            if found := {stage: n for stage, n in move.before.items() if n != standing[stage]}:
                left = {stage: standing[stage] for stage in found}
                yield Move("alias", None, BY_HAND, left, found, recorded=False)
            yield move
            standing |= move.before | move.after


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _moves_to(version: Version) -> Iterator[Move]:
    number, evidence = version.number, version.evidence or {}
    if staged := version.tags.get("staged"):
        parent = version.origin.parent or None
        yield from _checked(Move("round", staged, "", {STAGING: parent}, {STAGING: number}, False))
    # Evidence with no word of pinning is from before moves had tags of their own.
    won = evidence.get("verdict") in ("first", "better") and not evidence.get("void")
    stored_moves = version.read_tags(MOVE_TAG).values()
    if won and "pinned" not in evidence and all(m.get("action") != "gate" for m in stored_moves):
        before: Aliases = {PRODUCTION: evidence.get("champion")}
        yield from _checked(
            Move(
                "gate", evidence.get("time"), grounds(evidence), before, {PRODUCTION: number}, False
            )
        )
    for stored in stored_moves:
        if (found := stored.pop("format", MOVE_FORMAT)) != MOVE_FORMAT:
            raise SparringError(
                f"{version} has a move of format {found}; this Sparring reads {MOVE_FORMAT}."
            )
        with contextlib.suppress(TypeError):
            yield from _checked(Move(**stored))


def _checked(move: Move) -> Iterator[Move]:
    with contextlib.suppress(ValueError):
        if datetime.fromisoformat(move.time or "").tzinfo:
            yield move
