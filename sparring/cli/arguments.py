"""The command line's grammar. It imports only the standard library, so that help is instant."""

import argparse
from collections.abc import Callable, Sequence
from typing import NoReturn

from sparring.errors import InputError
from sparring.recipes.sections import MAX_ACTORS, MAX_GAMES, MAX_SEED

_AGENT = "leduc (its production version), leduc@staging, leduc@7, leduc:uniform, or a folder"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self.prog}: {message}. See {self.prog} --help")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="sparring",
        description="Turns self-play into ever better, proven, versioned agents.",
        epilog="Start with: sparring train leduc --budget 2m. State lives under SPARRING_HOME.",
        allow_abbrev=False,
    )
    json_help = "print one JSON object, and nothing else, on standard output"
    parser.add_argument("--json", action="store_true", help=json_help)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, about: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        added.add_argument("--json", action="store_true", help=json_help)
        return added

    _add_run_options(command("train", "train a model, or continue it; judge it and promote it"))

    generate = command("generate", "play and validate games without training, into a dataset")
    _add_run_options(generate)
    generate.add_argument("--dataset", metavar="NAME", help="default: the model's name")

    evaluate = command("evaluate", "score an agent, with 95 percent intervals")
    evaluate.add_argument("agent", metavar="AGENT", help=_AGENT)
    evaluate.add_argument(
        "--judge",
        action="append",
        default=[],
        metavar="NAME",
        help="exploitability, lbr, lbr-preflop, or one of the recipe's (default: all of those)",
    )
    _add_sampling_options(evaluate, "the recipe's")

    compare = command("compare", "play two agents head to head")
    compare.add_argument("first", metavar="A", help=_AGENT)
    compare.add_argument("second", metavar="B", help="its opponent")
    _add_sampling_options(compare, "20,000")

    status = command("status", "show models, their stages and their scores")
    status.add_argument("model", metavar="MODEL", nargs="?", help="default: all")

    recipes = command("recipes", "list the built-in recipes, or print one with every setting")
    recipes.add_argument("recipe", metavar="RECIPE", nargs="?", help="a name or a TOML file")

    return parser.parse_args(argv or ["--help"])


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", metavar="RECIPE", help="a name from `sparring recipes`, or a TOML file")
    add("--name", metavar="MODEL", help="default: the recipe's name")
    add("--rounds", type=_whole(1, 10**9), metavar="N", help="stop after this many rounds")
    add("--budget", metavar="TIME", help="stop within 90s, 15m, 5h, ... of start-up")
    add("--actors", type=_whole(1, MAX_ACTORS), metavar="N", help="default: to fit the machine")
    add(
        "--seed",
        type=_whole(0, MAX_SEED),
        metavar="S",
        help="default: the model's, or the recipe's",
    )
    add(
        "--set",
        action="append",
        default=[],
        dest="settings",
        metavar="KEY=VALUE",
        help="change a setting, like learner.q.rate=0.001; may be repeated",
    )


def _add_sampling_options(parser: argparse.ArgumentParser, games: str) -> None:
    add = parser.add_argument
    add(
        "--games", type=_whole(1, MAX_GAMES), metavar="N", help=f"over both seats; default: {games}"
    )
    add("--actors", type=_whole(1, MAX_ACTORS), metavar="N", help="changes speed, not the result")
    add("--seed", type=_whole(0, MAX_SEED), default=0, metavar="S", help="default: 0")


def _whole(low: int, high: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        try:
            number = int(text) if text.isdecimal() else float(text)
            if low <= number <= high and number == int(number):
                return int(number)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from {low} to {high:,}")

    return convert
