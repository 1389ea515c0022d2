"""What commands are made of: their Click class, their result, and the options that they share."""

import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from sparring.core.limits import MAX_ACTORS, MAX_GAMES, MAX_SEED
from sparring.core.own_files import TRUST

Result = dict[str, Any]
Function = Callable[..., Any]
Decorator = Callable[[Function], Function]

AGENT_HELP = "leduc (its production version), leduc@staging, leduc@7, leduc:uniform, or a folder"


class Report(NamedTuple):
    """What a command returns."""

    result: Result  # printed with --json
    text: str  # printed without it
    advice: str = ""  # printed on standard error either way


class Command(click.Command):
    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        if any(each.name in ("agent", "first", "served") for each in self.params):
            self.params.append(_trust_option())
        self.params.append(json_option())

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            self._refuse_missing_values(args)
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            # Some of the parser's errors do not say which command they are about.
            error.ctx = ctx
            raise

    def invoke(self, ctx: click.Context) -> click.Context:
        """Gives the parsed call back, for `main` to run once it has taken over the terminal."""
        return ctx

    def _refuse_missing_values(self, words: list[str]) -> None:
        """Click would read `rollback m --reason --undo` as a rollback with an odd reason."""
        options = [each for each in self.params if isinstance(each, click.Option)]
        names = {"--help", *(name for option in options for name in option.opts)}
        valued = [each for each in options if not (each.is_flag or each.metavar == "[N]")]
        need_value = {name for option in valued for name in option.opts}
        for word, following in itertools.pairwise(words):
            if word in need_value and following.partition("=")[0] in names:
                raise click.UsageError(f"Option '{word}' requires an argument.")


def command(function: Callable[..., Report]) -> Command:
    return click.command(cls=Command)(function)


class WholeNumber(click.ParamType):
    """Unlike click.IntRange, it reads 1e6."""

    name = "N"

    def __init__(self, low: int, high: int = 10**9) -> None:
        self._low = low
        self._high = high

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value)
        try:
            number = int(text) if text.isdecimal() else float(text)
            if self._low <= number <= self._high and number == int(number):
                return int(number)
        except ValueError:
            pass
        raise click.BadParameter(f"{text} is not a whole number from {self._low} to {self._high:,}")


def json_option() -> click.Option:
    """`main` looks for it itself, since a line that cannot be parsed must be answered in JSON."""
    about = "print one JSON object, and nothing else, on standard output"
    return click.Option(["--json"], is_flag=True, expose_value=False, help=about)


def _trust_option() -> click.Option:
    def trust(context: click.Context, option: click.Parameter, given: bool) -> None:
        if given:
            os.environ[TRUST] = "1"

    about = "run the Python code that an export carries"
    return click.Option(["--trust"], is_flag=True, expose_value=False, callback=trust, help=about)


def level_option(more: str = "default: full strength") -> Decorator:
    about = f"one of those that `sparring levels` has measured; {more}"
    return click.option("--level", type=WholeNumber(1), help=about)


def repeated_option(*names: str, metavar: str, help: str, required: bool = False) -> Decorator:
    return click.option(
        *names,
        metavar=metavar,
        multiple=True,
        required=required,
        callback=lambda context, option, values: list(values),
        help=f"{help}; may be repeated",
    )


def settings_option(example: str) -> Decorator:
    about = f"change a setting, like {example}"
    return repeated_option("--set", "settings", metavar="KEY=VALUE", help=about)


def seed_option(help: str = "default: 0", default: int | None = 0) -> Decorator:
    kind = WholeNumber(0, MAX_SEED)
    return click.option("--seed", type=kind, default=default, metavar="S", help=help)


def games_option(help: str) -> Decorator:
    return click.option("--games", type=WholeNumber(1, MAX_GAMES), help=help)


def actors_option(help: str) -> Decorator:
    return click.option("--actors", type=WholeNumber(1, MAX_ACTORS), help=help)


def run_options(name_help: str = "default: the recipe's name") -> Decorator:
    """The parameters of a `Request`, which a command takes as `**run`."""
    options = [
        click.argument(
            "recipe",
            help="a name from `sparring recipes`, a TOML file, or a game like kalah.py:Kalah",
        ),
        click.option("--name", metavar="MODEL", help=name_help),
        click.option("--rounds", type=WholeNumber(1), help="stop after this many rounds"),
        click.option("--budget", metavar="TIME", help="stop within 90s, 15m, 5h, ... of start-up"),
        actors_option("default: to fit the machine"),
        seed_option("default: the model's, or the recipe's", default=None),
        settings_option("learner.q.rate=0.001"),
    ]

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
