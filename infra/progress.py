"""What the pipeline tells its user. It goes through logging, so the caller decides where to."""

import logging
from typing import NamedTuple

logger = logging.getLogger("sparring.progress")


class Progress(NamedTuple):
    label: str
    done: int
    total: int  # 0 where there is nothing to count


def say(line: str) -> None:
    """A line that stays."""
    logger.info("%s", line)


def show(label: str, done: int = 0, total: int = 0) -> None:
    """What is going on now. It replaces what was shown before."""
    logger.debug("%s", label, extra={"progress": Progress(label, done, total)})
