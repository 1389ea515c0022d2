"""One served agent: its versions by level, and the thread on which it thinks."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fastapi import HTTPException

from sparring.core.errors import InputError, SparringError
from sparring.registry.follower import Follower, Loaded

T = TypeVar("T")
MOST_WAITING, MOST_IN_BATCH = 1024, 256


class _Question(NamedTuple):
    loaded: Loaded
    position: str
    answer: "asyncio.Future[Any]"


class Served:
    def __init__(
        self,
        agent: str,
        level: int | None,
        settings: Sequence[str],
        note_batch: Callable[[int], None],
    ) -> None:
        self._agent = agent
        self._settings = settings
        self._note_batch = note_batch
        self._default = Follower(agent, level, settings, with_levels=True)
        self._by_level: dict[int, Follower] = {}
        self._add_levels()
        self.name = Path(agent.partition("@")[0]).name or self.at(None).game.name
        # Games and policies are not made for threads, so all of one agent's work is on one.
        self._thread = ThreadPoolExecutor(1)
        self._questions: list[_Question] = []
        self._answering: asyncio.Task[None] | None = None
        self._jobs = 0

    @property
    def levels(self) -> int:
        return len(self._by_level)

    @property
    def trouble(self) -> str:
        return self._default.trouble

    def at(self, level: int | None) -> Loaded:
        if level is None:
            return self._default.current
        if (follower := self._by_level.get(level)) is None:
            known = f"the levels 1 to {self.levels}" if self.levels else "no levels yet"
            raise InputError(f"{self.name} has {known}. sparring levels measures them.")
        return follower.current

    def refresh(self) -> None:
        self._default.refresh()
        if not self.trouble:
            with contextlib.suppress(SparringError):
                self._add_levels()
            for follower in self._by_level.values():
                follower.refresh()

    async def run(self, work: Callable[[], T]) -> T:
        self._require_room()
        self._jobs += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            self._jobs -= 1

    async def ask(self, loaded: Loaded, position: str) -> dict[str, float]:
        """Questions that come while a batch is worked on make up the next one."""
        self._require_room()
        loop = asyncio.get_running_loop()
        self._questions.append(question := _Question(loaded, position, loop.create_future()))
        if self._answering is None or self._answering.done():
            self._answering = loop.create_task(self._answer_all())
        if isinstance(answer := await question.answer, Exception):
            raise answer
        return dict(answer)

    async def _answer_all(self) -> None:
        while self._questions:
            taken, self._questions = (
                self._questions[:MOST_IN_BATCH],
                self._questions[MOST_IN_BATCH:],
            )
            batches = defaultdict(list)
            for question in taken:
                batches[question.loaded.player.key].append(question)
            for batch in batches.values():
                self._note_batch(len(batch))
                answers = await asyncio.wrap_future(self._thread.submit(_answers, batch))
                for question, answer in zip(batch, answers, strict=True):
                    if not question.answer.done():
                        question.answer.set_result(answer)

    def _require_room(self) -> None:
        if self._jobs + len(self._questions) >= MOST_WAITING:
            raise HTTPException(503, f"{MOST_WAITING} requests are waiting.", {"Retry-After": "1"})

    def _add_levels(self) -> None:
        levels, known = self._default.current.player.levels, self._by_level
        count = len(levels.levels) if levels else 0
        self._by_level = {
            level: known.get(level) or Follower(self._agent, level, self._settings)
            for level in range(1, count + 1)
        }


def _answers(batch: list[_Question]) -> list[Any]:
    """Each one's policy, or its error. A bad position must not fail the others."""
    _, game, policy = batch[0].loaded
    try:
        return game.ask_all(policy, [question.position for question in batch])
    except Exception as error:
        if len(batch) == 1:
            return [error]
        return _answers(batch[: len(batch) // 2]) + _answers(batch[len(batch) // 2 :])
