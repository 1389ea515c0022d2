"""`gtp`: an agent as an engine for board GUIs and tournament tools."""

import sys
from typing import TYPE_CHECKING

import click

from sparring.cli.command import (
    AGENT_HELP,
    Report,
    command,
    level_option,
    seed_option,
    settings_option,
)
from sparring.core.errors import InputError

if TYPE_CHECKING:
    from sparring.cli.terminal import Terminal


@command
@click.argument("agent", help=AGENT_HELP)
@seed_option("for an agent that draws its moves", default=None)
@settings_option("learner.test_search.simulations=1000")
@level_option()
@click.pass_obj
def gtp(
    terminal: "Terminal", agent: str, seed: int | None, settings: list[str], level: int | None
) -> Report:
    """Speak the Go Text Protocol on standard input and output."""
    import numpy as np

    from sparring.core.policy import Policy
    from sparring.games.boards.game import require_board
    from sparring.gtp.server import Server
    from sparring.registry.follower import Follower

    if terminal.as_json:
        raise InputError("gtp speaks GTP on standard output, so it takes no --json.")
    loaded = Follower(agent, level, settings)

    def current() -> Policy:
        loaded.refresh()
        return loaded.current.policy

    board = require_board(loaded.current.game, "GTP")
    server = Server(board, agent, current, np.random.default_rng(seed))
    while not server.has_quit and (line := sys.stdin.buffer.readline()):
        terminal.tell(server.answer(line.decode(errors="replace")), True, end="")
    return Report({}, "")
