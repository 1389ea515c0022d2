"""A run's rounds and time: which round is the last, and which judges there is time for.

A time budget may influence nothing else, so that training repeats exactly within a phase.
"""

import math
import time

from sparring.core.settings import parse_duration
from sparring.recipes.sections import Limit

# The most of a budget that is held back for later looks of the final gate.
_FINAL_GATE_SHARE = 0.1
# The most that a run's closing cross-table may take.
_CROSS_TABLE_SHARE = 0.01
_CROSS_TABLE_SECONDS = 60


class RunBudget:
    def __init__(self, limit: Limit) -> None:
        self._started = time.monotonic()
        self._max_rounds = limit.rounds or math.inf
        self._max_seconds = parse_duration(limit.budget) if limit.budget else math.inf
        self.rounds = 0
        self.round_seconds = 0.0
        # From the end of a round's play to its version. Nothing overlaps the last round's.
        self.registration_seconds = 0.0
        self._gate_reserve = 0.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def share_done(self) -> float:
        return max(self.rounds / self._max_rounds, self.elapsed / self._max_seconds)

    def finish_round(self, seconds: float) -> None:
        self.rounds += 1
        self.round_seconds = seconds

    @property
    def needs_gate_cost(self) -> bool:
        return self._max_seconds < math.inf and not self._gate_reserve

    def reserve_for_gate(self, least: float, most: float) -> None:
        """The seconds that the final gate needs if it is to promote, and those that it can use."""
        self._gate_reserve = max(least, min(most, _FINAL_GATE_SHARE * self._max_seconds))

    def is_last(self) -> bool:
        """Whether there is no room for another round, with the judging that must follow it."""
        return self.rounds >= self._max_rounds or time.monotonic() > self.deadline(last=False)

    def has_room_for(self, rounds: int) -> bool:
        """For the work of so many, before the last one."""
        return time.monotonic() + rounds * self.round_seconds < self.deadline(last=False)

    def leaves_room_to_judge(self) -> bool:
        return time.monotonic() + self._gate_reserve < self.deadline(last=False)

    def deadline(self, last: bool) -> float:
        """When the judging after this round should be over, on the monotonic clock."""
        end = self._started + self._max_seconds - _cross_table_seconds(self._max_seconds)
        to_come = self.round_seconds + self.registration_seconds + self._gate_reserve
        return end if last else end - to_come

    def cross_table_deadline(self) -> float:
        return time.monotonic() + _cross_table_seconds(self.elapsed)


def _cross_table_seconds(run_seconds: float) -> float:
    return min(_CROSS_TABLE_SHARE * run_seconds, _CROSS_TABLE_SECONDS)
