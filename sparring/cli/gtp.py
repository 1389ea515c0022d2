"""`gtp`: an agent as an engine for board GUIs and tournament tools."""

import sys
from typing import TYPE_CHECKING

import click

from sparring.cli.command import AGENT_HELP, Report, command, seed_option, settings_option
from sparring.core.errors import InputError

if TYPE_CHECKING:
    from sparring.cli.terminal import Terminal


@command
@click.argument("agent", help=AGENT_HELP)
@seed_option("for an agent that draws its moves", default=None)
@settings_option("learner.test_search.simulations=1000")
@click.pass_obj
def gtp(terminal: "Terminal", agent: str, seed: int | None, settings: list[str]) -> Report:
    """Speak the Go Text Protocol on standard input and output."""
    from sparring.core.policy import Policy
    from sparring.games.boards.game import require_board
    from sparring.gtp.server import Server
    from sparring.registry.agent import Agent

    if terminal.as_json:
        raise InputError("gtp speaks GTP on standard output, so it takes no --json.")
    loaded = Agent(agent, seed, settings=settings)

    def current() -> Policy:
        loaded.refresh()
        return loaded._policy

    server = Server(require_board(loaded._game, "GTP"), agent, current, loaded._rng)
    while not server.has_quit and (line := sys.stdin.buffer.readline()):
        terminal.tell(server.answer(line.decode(errors="replace")), True, end="")
    return Report({}, "")
