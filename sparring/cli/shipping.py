"""The commands that put an agent to use elsewhere."""

from pathlib import Path

import click

from sparring.cli.command import (
    AGENT_HELP,
    Report,
    WholeNumber,
    actors_option,
    command,
    games_option,
    level_option,
    repeated_option,
    seed_option,
    settings_option,
)


@command
@click.argument("agent", help=AGENT_HELP)
@click.argument("folder", metavar="DIR", help="new, empty, or an earlier export")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["sparring", "onnx"], case_sensitive=False),
    help="onnx adds a graph that needs neither Python nor Sparring",
)
@level_option()
@repeated_option("--include", metavar="FILE", help="a data file that your game reads")
def export(
    agent: str, folder: str, kind: str | None, level: int | None, include: list[str]
) -> Report:
    """Write a version to a folder that stands alone, with its model card."""
    from sparring.runs.export import export

    path = Path(folder).expanduser().absolute()
    result = export(agent, path, kind == "onnx", level, include)
    trust = ", trust=True" * result["carries_code"]
    advice = f"Its card is README.md. To use it: sparring.load({str(path)!r}{trust})"
    return Report(result, f"{result['agent']} is in {path}", advice)


@command
@click.argument("agent", help=AGENT_HELP)
@games_option("between neighbouring levels; default: 400")
@actors_option("changes speed, not the result")
@seed_option()
def levels(agent: str, games: int | None, actors: int | None, seed: int) -> Report:
    """Find easier levels of an agent, evenly spaced in Elo, and store them with it."""
    from dataclasses import asdict

    from sparring.registry.markdown import aligned
    from sparring.registry.players import find_player, keep_levels
    from sparring.runs.levels import LEAST_SCORE, MOST_SCORE, measure_levels

    player = find_player(agent)
    found = measure_levels(player, games or 400, actors, seed)
    keep_levels(agent, player, found)
    rows, uneven = [], []
    for number, level in enumerate(found.levels, 1):
        how = [f"noise {level.noise:g}"] if level.noise else []
        how += [each.rpartition(".")[2].replace("=", " ") for each in level.settings]
        score = "" if level.score is None else f"{level.score:.0%}"
        elo = f"{level.elo:.0f} [{level.low:.0f}, {level.high:.0f}]"
        rows.append([number, elo, score, ", ".join(how) or "full strength"])
        if level.score is not None and not LEAST_SCORE <= level.score <= MOST_SCORE:
            uneven.append(str(number))
    result = {
        "agent": player.label,
        "version": player.version,
        "levels": [{"level": n} | asdict(each) for n, each in enumerate(found.levels, 1)],
    }
    advice = f"To meet one: sparring play {agent} --level {-(-len(rows) // 2)}"
    if uneven:
        advice = (
            f"Level {', '.join(uneven)} is not within 65% to 85%. More --games may help.\n{advice}"
        )
    return Report(result, aligned(rows, ["level", "Elo", "against the one below", "how"]), advice)


@command
@click.argument("served", nargs=-1, required=True, metavar="AGENT...", help=AGENT_HELP)
@click.option("--port", type=WholeNumber(0, 65_535), default=8000, help="default: 8000; 0 is any")
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="other than loopback, it needs a token"
)
@level_option("for requests that name none")
@settings_option("learner.test_search.simulations=32")
def serve(
    served: tuple[str, ...], port: int, host: str, level: int | None, settings: list[str]
) -> Report:
    """Serve agents over HTTP, with a page to play on."""
    from sparring.serving.server import run_server

    run_server(served, host, port, level, settings)
    return Report({"stopped": True}, "Stopped.")
