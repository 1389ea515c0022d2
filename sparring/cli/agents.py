"""The commands that score, query and export an agent."""

import functools
from typing import TYPE_CHECKING

import click

import sparring
from sparring.cli.command import (
    AGENT_HELP,
    Report,
    WholeNumber,
    actors_option,
    command,
    counted,
    games_option,
    level_option,
    repeated_option,
    seed_option,
    settings_option,
)
from sparring.infra import progress

if TYPE_CHECKING:
    from sparring.bundles.player import Player
    from sparring.cli.terminal import Terminal

_BAR_WIDTH = 30


@command
@click.argument("agent", help=AGENT_HELP)
@repeated_option(
    "--judge",
    "judges",
    metavar="NAME",
    help="exploitability, lbr, solved, greedy, sampling, ... (default: all the recipe's)",
)
@games_option("over all seats; default: the recipe's")
@actors_option("changes speed, not the result")
@seed_option()
@settings_option("judges.solved.file=FILE or learner.test_search.simulations=0")
def evaluate(
    agent: str,
    judges: list[str],
    games: int | None,
    actors: int | None,
    seed: int,
    settings: list[str],
) -> Report:
    """Score an agent, with 95% confidence intervals."""
    from sparring.registry.evidence import score_text
    from sparring.runs import scoring

    result = scoring.evaluate(agent, judges, games, actors, seed, settings)
    lines = [result["agent"]]
    for name, score in result["scores"].items():
        notes = [f"{score['n']:,} games"] if score["n"] else []
        notes.append(f"{score['better']} is better")
        if score["caveat"]:
            notes.append(score["caveat"])
        lines.append(f"  {name}  {score_text(score)}  ({'; '.join(notes)})")
    return Report(result, "\n".join(lines))


@command
@click.argument("first", metavar="A", help=AGENT_HELP)
@click.argument(
    "second", metavar="B", help="its opponent; either may be a bot, like bots.py:Minimax"
)
@games_option("over all seats; default: 20,000 in poker, else 1,000")
@actors_option("changes speed, not the result")
@seed_option()
@click.option("--seat", type=WholeNumber(0), help="A's side; default: each in turn")
@click.option(
    "--render",
    type=WholeNumber(1, 10_000),
    is_flag=False,
    flag_value=2,
    metavar="[N]",
    help="show the moves and the last board of the first N games; default: 2",
)
@click.option(
    "--estimator",
    metavar="NAME",
    help="in poker: aivat, the default; ranges, for agents that search; duplicate; or raw chips",
)
@click.option("--save", metavar="FILE", help="write the hold'em hands as a .phhs file")
@settings_option("compute.device=cpu, for both agents")
def compare(
    first: str,
    second: str,
    games: int | None,
    actors: int | None,
    seed: int,
    seat: int | None,
    render: int | None,
    estimator: str | None,
    save: str | None,
    settings: list[str],
) -> Report:
    """Play two agents head to head."""
    from sparring.games.poker.histories.saving import save_match
    from sparring.judges.gate import MIN_SAMPLES
    from sparring.registry.evidence import match_text
    from sparring.runs import scoring

    saver = None if save is None else functools.partial(save_match, file=save)
    result = scoring.compare(
        first, second, games, actors, seed, seat, render or 0, estimator, saver, settings
    )
    paragraphs = []
    for game in result.get("rendered", []):
        paragraphs.append(f"{result['a']} is in seat {game['seat']}\n{game['text']}")
    paragraphs.append(match_text(result))
    if "saved" in result:
        paragraphs.append(f"The hands are in {result['saved']}")
    advice = "More --games may settle it." if result["verdict"] == "undecided" else ""
    if advice and result["low"] is not None and not result["low"] <= 0 <= result["high"]:
        advice = f"So few games give no verdict: it takes {MIN_SAMPLES} from each side."
    return Report(result, "\n\n".join(paragraphs), advice)


@command
@click.argument("agent", help=AGENT_HELP)
@click.argument(
    "other", required=False, help="a second agent, as of other rules, to show the change"
)
@games_option("for each agent; default: 1,000")
@actors_option("changes speed, not the result")
@seed_option()
@click.option("--out", metavar="FILE", help="a .png, .svg or .pdf; default: a new balance.png")
@settings_option("learner.test_search.simulations=32")
def balance(
    agent: str,
    other: str | None,
    games: int | None,
    actors: int | None,
    seed: int,
    out: str | None,
    settings: list[str],
) -> Report:
    """Show each seat's result, draws, length and unused moves in self-play."""
    from sparring.cli.balance import report_balance

    agents = [agent] if other is None else [agent, other]
    return report_balance(agents, games or 1000, actors, seed, out, settings)


@command
@click.argument("agent", help=AGENT_HELP)
@click.option("--seat", type=WholeNumber(0), help="yours, where 0 acts first; default: take turns")
@games_option("default: until q")
@click.option("--hints", is_flag=True, help="show what it would do in your place")
@seed_option("repeats the deals", default=None)
@level_option()
@click.pass_obj
def play(
    terminal: "Terminal",
    agent: str,
    seat: int | None,
    games: int | None,
    hints: bool,
    seed: int | None,
    level: int | None,
) -> Report:
    """Play against an agent in the terminal."""
    from sparring.cli.play import PlayOptions, play_games

    result = play_games(
        PlayOptions(agent, seat, games, hints, seed, terminal.as_json, level), terminal
    )
    text = f"{counted(result['games'], 'game')}: you are at {round(result['total'], 3):+,.10g}."
    return Report(result, text)


@command
@click.argument("agent", help=AGENT_HELP)
@click.argument("position", help="like r:Kh, r300c/:AsKd/Qh7c2d, 4453 or [-0.1,0,0,0]")
def ask(agent: str, position: str) -> Report:
    """Show an agent's probability for each action in a position."""
    from sparring.registry.markdown import aligned

    loaded = sparring.load(agent)
    policy = loaded.policy(position)
    rows = [
        (action, f"{probability:.1%}", "#" * round(_BAR_WIDTH * probability))
        for action, probability in policy.items()
    ]
    result = {"version": loaded.version, "position": position, "policy": policy}
    return Report(result, aligned(rows, align=("left", "right", "left")))


# A position may be a negative number, which Click would take for an option.
ask.ignore_unknown_options = True


@command
@click.argument("agent", help=AGENT_HELP)
@click.argument("position", required=False, help="default: the start")
@click.option("--steps", type=WholeNumber(1, 12), default=6, help="moves to unroll; default: 6")
@click.option("--out", metavar="FILE", help="a .png, .svg or .pdf; default: a new diagnosis.png")
def diagnose(agent: str, position: str | None, steps: int, out: str | None) -> Report:
    """Plot what MuZero's learned model predicts beside the real game."""
    from sparring.cli.diagnose import write_diagnosis
    from sparring.registry.markdown import aligned

    result = write_diagnosis(agent, position, steps, out)
    rows = []
    for step in result["line"]:
        predicted, real = step["imagined"], step["real"]
        numbers = predicted["value"], real["value"], predicted["reward"], real["reward"]
        rows.append([step["move"], *(f"{number:.2f}" for number in numbers)])
    header = "move", "predicted value", "real", "predicted reward", "real"
    table = aligned(rows, header, align=("left", "right", "right", "right", "right"))
    return Report(result, f"{table}\n{result['ending']}\nThe plot is in {result['plot']}")


def inference_device(player: "Player") -> str:
    """The GPU only if the recipe asks for it. An agent must still answer where there is none."""
    from sparring.core.devices import pick_device

    wants_gpu = player.recipe.compute.device == "cuda"
    device = pick_device(wants_gpu)
    if wants_gpu and device == "cpu":
        progress.say('compute.device is "cuda", and torch can use no GPU here, so the CPU is used.')
    return device
