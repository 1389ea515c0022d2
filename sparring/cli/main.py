"""The entry point: arguments in, one result or one error out."""

import contextlib
import io
import json
import logging
import signal
import sys
from collections.abc import Sequence
from typing import TextIO

import click

from sparring.cli import (
    agents,
    bench,
    gtp,
    models,
    replay,
    services,
    shipping,
    solve,
    spot,
    training,
)
from sparring.cli.command import Report, json_option
from sparring.cli.output import open_missing_streams, write_message, write_result
from sparring.core.errors import InputError, SparringError
from sparring.core.redaction import redact

# As a shell reports a program that SIGINT or SIGPIPE has ended.
INTERRUPTED, READER_GONE = 130, 141

SECTIONS = {
    "Train": [training.train, training.generate, training.agent, training.sweep, training.recipes],
    "Measure": [
        agents.evaluate,
        agents.compare,
        agents.balance,
        agents.diagnose,
        training.check,
        bench.bench,
    ],
    "Use an agent": [
        agents.play,
        agents.ask,
        solve.solve,
        spot.spot,
        replay.replay,
        gtp.gtp,
    ],
    "Ship an agent": [shipping.levels, shipping.export, shipping.serve],
    "Manage versions": [
        models.status,
        models.history,
        models.promote,
        models.rollback,
        models.pin,
        models.unpin,
        models.gc,
    ],
    "Run unattended": [services.up, services.down, services.deploy, services.doctor],
}


class _Sections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(str(each.name), str(each.help)) for each in commands])


APP = _Sections(
    "sparring",
    commands=[command for commands in SECTIONS.values() for command in commands],
    params=[json_option()],
    help="Turns self-play into ever better, proven, versioned agents.",
    epilog="Start with: sparring train leduc --budget 2m\n\nState lives under SPARRING_HOME.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in words
    open_missing_streams()
    try:
        # Help is written as a result is, with the same statuses if that fails.
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            call = parse(words or ["--help"])
    except click.exceptions.Exit:
        return _succeed(printed.getvalue().rstrip("\n"), "", sys.stdout, sys.stderr)
    except InputError as error:
        return _fail(2, str(error), as_json, sys.stdout, sys.stderr)
    return _run(call, as_json)


def parse(words: list[str]) -> click.Context:
    """The command and its parameters. Nothing is run."""
    try:
        return APP.invoke(APP.make_context("sparring", words))
    except click.UsageError as error:
        name = error.ctx.command_path if error.ctx else "sparring"
        problem = " ".join(error.format_message().split())
        if not problem.endswith((".", "?", "?)")):
            problem += "."
        raise InputError(f"{name}: {problem} See {name} --help") from None


def _run(call: click.Context, as_json: bool) -> int:
    from sparring.cli.terminal import Terminal
    from sparring.infra.defaults import collect_less
    from sparring.infra.home import home, home_folder

    collect_less()
    # Makes an existing home private. A command that needs it will say what is wrong with it.
    with contextlib.suppress(InputError, OSError):
        if home().is_dir():
            home_folder()
    # SIGINT too: a command that a script starts in the background inherits it as ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    name = str(call.command.name)
    with Terminal(name, as_json) as terminal:
        call.obj = terminal
        try:
            report: Report = click.Command.invoke(call.command, call)
        except BaseException as error:
            status, message = _explain(error, name, terminal.log_path)
            return _fail(status, message, as_json, *terminal.finish())
        text = json.dumps(report.result) if as_json else report.text
        return _succeed(text, report.advice, *terminal.finish())


def _succeed(text: str, advice: str, output: TextIO, messages: TextIO) -> int:
    try:
        write_result(f"{text}\n" if text else "", output)
    except BrokenPipeError:
        # With no message: a reader like `head` has had all that it wanted.
        return READER_GONE
    except SparringError as error:
        write_message(str(error), messages)
        return 1
    write_message(advice, messages)
    return 0


def _fail(status: int, message: str, as_json: bool, output: TextIO, messages: TextIO) -> int:
    message = redact(message)
    if as_json:
        _succeed(json.dumps({"error": message}), "", output, messages)
    write_message(message, messages)
    return status


def _explain(error: BaseException, command: str, log: str) -> tuple[int, str]:
    """The exit status and the message."""
    logging.getLogger("sparring").error("%s failed", command, exc_info=error)
    if isinstance(error, InputError):
        return 2, str(error)
    if isinstance(error, SparringError):
        return 1, str(error)
    if isinstance(error, Exception):
        details = f"\nThe details are in {log}" if log else ""
        return 1, f"{command} failed with {type(error).__name__}: {error}{details}"
    if command in ("train", "generate", "sweep"):
        return INTERRUPTED, "Stopped. Finished rounds are kept: run the same command to go on."
    return INTERRUPTED, "Stopped."
