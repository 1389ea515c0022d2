"""`spot`: solves a turn or river spot."""

from pathlib import Path

import click

from sparring.cli.command import Report, command
from sparring.infra import progress


@command
@click.argument("file", help="TOML or JSON with board, pot, stack, bets, oop_range and ip_range")
@click.option(
    "--accuracy",
    type=float,
    metavar="PERCENT",
    help="the exploitability to reach, of the pot; default: 0.1 on the river, 0.5 on the turn",
)
@click.option("--line", default="", help="show the decision after it, like cr4000 or cc/Kd/c")
@click.option("--out", metavar="FILE", help="a .png, .svg or .pdf; default: a new spot.png")
def spot(file: str, accuracy: float | None, line: str, out: str | None) -> Report:
    """Solve a heads-up turn or river spot, and chart its strategy."""
    from sparring.cli.plots import plot_path, write_plot
    from sparring.core.text import printable
    from sparring.games.poker.spots.files import read_spot
    from sparring.infra.figures import new_figure

    given, ignored = read_spot(Path(file).expanduser())
    path = plot_path(out, "spot")
    if ignored:
        progress.say(printable(f"Ignored: {', '.join(ignored)}."))
    if given.note:
        progress.say(given.note)
    solved = given.solve(accuracy, progress.show, line)
    solved.draw(figure := new_figure(11, 7.5), line)
    write_plot(figure, path)
    result = {
        "value": solved.value,
        "exploitability": solved.exploitability,
        "seconds": solved.seconds,
        "iterations": solved.iterations,
        "line": line,
        "frequencies": (frequencies := solved.frequencies(line)),
        "strategy": solved.strategy(line),
        "ignored": ignored,
        "plot": str(path),
    }
    moves = ", ".join(f"{move} {share:.1%}" for move, share in frequencies.items())
    text = (
        f"OOP's value is {solved.value:,.2f} of a pot of {given.pot:,g}, and IP's is "
        f"{given.pot - solved.value:,.2f}.\nExploitability {solved.exploitability:,.3g} "
        f"({solved.exploitability / given.pot:.3%} of the pot), after {solved.iterations:,} "
        f"iterations in {solved.seconds:.2f} s.\n{f'After {line}' if line else 'First'}: {moves}\n"
        f"The chart is in {path}"
    )
    return Report(result, text)
