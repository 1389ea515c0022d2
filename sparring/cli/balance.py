"""`balance`: its table and its plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.cli.command import Report
from sparring.cli.plots import plot_path, write_plot
from sparring.infra.figures import new_figure
from sparring.judges.balance import Interval, changes
from sparring.registry.markdown import aligned
from sparring.runs.balance import Census, measure

_NAMES_SHOWN, _BARS_SHOWN = 20, 40
_FEW_GAMES = 30
_COLOURS = ("tab:blue", "tab:orange")


def report_balance(
    agents: Sequence[str],
    games: int,
    actors: int | None,
    seed: int,
    out: str | None,
    settings: Sequence[str],
) -> Report:
    path = plot_path(out, "balance")
    found = measure(agents, games, actors, seed, settings)
    summaries = [each.summary for each in found]
    result, columns = dict(summaries[0]), [(each["agent"], each) for each in summaries]
    if len(found) == 2:
        before, after = (_unused_names(each) for each in summaries)
        change = changes(found[0].played, found[1].played)
        change["newly_unused"] = [name for name in after if name not in before]
        change["newly_used"] = [n for n in before if n not in after and n in summaries[1]["names"]]
        result |= {"other": summaries[1], "change": change}
        columns.append(("change", change))
    write_plot(_plot(found), path)
    result["plot"] = str(path)
    notes = [line for each in summaries for line in _notes(each)]
    for key in ("newly_unused", "newly_used"):
        if names := result.get("change", {}).get(key):
            notes.append(f"{key.replace('_', ' ').capitalize()}: {_listed(names)}.")
    return Report(result, "\n".join([_table(columns), *notes, f"The plot is in {path}"]))


def _table(columns: list[tuple[str, dict[str, Any]]]) -> str:
    figures = [each for _, each in columns]
    rows = [
        [f"seat {seat} {word}", *(_text(each[key][seat : seat + 1], form) for each in figures)]
        for key, word, form in (("seats", "result", "+.3f"), ("wins", "wins", ".1%"))
        for seat in range(max(len(each[key]) for each in figures))
    ]
    rows.append(["draws", *(_text([each["draws"]], ".1%") for each in figures)])
    rows.append(["moves a game", *(_text([each["length"]], ".1f") for each in figures)])
    return aligned(rows, [figures[0]["unit"], *(name for name, _ in columns)])


def _text(intervals: list[Interval], form: str) -> str:
    shown = (f"{i['mean']:{form}} [{i['low']:{form}}, {i['high']:{form}}]" for i in intervals)
    return "".join(shown)


def _notes(summary: dict[str, Any]) -> list[str]:
    never_legal = [summary["names"][move] for move in summary["never_legal"]]
    passed_over = [
        summary["names"][m] for m in summary["unused"] if m not in summary["never_legal"]
    ]
    notes = ["{agent}: {games:,} games, {distinct_games:,} of them distinct.".format(**summary)]
    if line := summary.get("main_line"):
        results = ", ".join(f"{result:+.3g}" for result in line["results"])
        moves = _listed([summary["names"][move] for move in line["moves"] if summary["names"]])
        notes += [
            f"  Left alone it repeats one game of {line['length']} moves, which ends {results}:",
            f"    {moves}",
            "  So its moves were varied, and the figures are of the games that came of that.",
        ]
    if summary["distinct_games"] < min(_FEW_GAMES, summary["games"] / 2):
        notes.append("  So few distinct games say more of the agent's habits than of the game.")
    if summary["cut_off"]:
        notes.append(f"  {summary['cut_off']:,} were cut off unfinished, and count as they stood.")
    if summary["names"]:
        notes.append(f"  Legal but never used: {_listed(passed_over) or 'none'}.")
    if never_legal:
        notes.append(f"  Never legal: {_listed(never_legal)}.")
    return notes


def _unused_names(summary: dict[str, Any]) -> list[str]:
    return [summary["names"][move] for move in summary["unused"]]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _plot(found: Sequence[Census]) -> Any:
    figure = new_figure(11, 7)
    panels = figure.subplot_mosaic(
        [["seats", "draws", "length"], ["use"] * 3], width_ratios=[3, 1, 3]
    )
    lengths = np.concatenate([each.played["length"] for each in found])
    step = -(-(np.ptp(lengths) + 1) // 40)
    edges = np.arange(lengths.min(), lengths.max() + step + 1, step) - 0.5
    first = found[0].summary
    # Of many moves, those least used.
    moves = np.sort(np.argsort(first["use"], kind="stable")[:_BARS_SHOWN])
    for place, ((summary, played), colour) in enumerate(zip(found, _COLOURS, strict=False)):
        shift = 0.3 * (place - (len(found) - 1) / 2)
        _points(panels["seats"], summary["seats"], shift, 1, colour)
        _points(panels["draws"], [summary["draws"]], shift, 100, colour)
        weights = np.full(len(played), 100 / len(played))
        panels["length"].hist(
            played["length"], edges, weights=weights, color=colour, histtype="step", linewidth=1.5
        )
        use = [100 * summary["use"][m] if m < len(summary["use"]) else 0 for m in moves]
        bars = np.arange(len(moves)) + shift
        panels["use"].bar(bars, use, 0.3, color=colour, label=summary["agent"].replace("$", r"\$"))
    panels["seats"].axhline(0, color="0.6", linewidth=0.8)
    seats = range(max(len(each.summary["seats"]) for each in found))
    panels["seats"].set(
        xticks=seats, xlabel="seat", ylabel=first["unit"], xlim=(-0.5, len(seats) - 0.5)
    )
    panels["draws"].set(xticks=[], ylabel="% of games", xlim=(-0.5, 0.5), ylim=(0, None))
    panels["length"].set(xlabel="moves", ylabel="% of games")
    names = [first["names"][move][:16] for move in moves]
    panels["use"].set_xticks(
        range(len(moves)), names, rotation=90 * (len(moves) > 12), parse_math=False
    )
    panels["use"].set(ylabel="% of games that use it")
    least = f" (the {len(moves)} least used)" if len(moves) < len(first["use"]) else ""
    titles = ("Result, with its 95% interval", "Draws", "Length", f"Moves{least}")
    for key, title in zip(("seats", "draws", "length", "use"), titles, strict=True):
        panels[key].set_title(title, loc="left", fontsize=10)
        panels[key].spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper left", ncols=2, frameon=False)
    return figure


def _points(axes: Any, intervals: list[Interval], shift: float, scale: float, colour: str) -> None:
    mean, low, high = scale * np.array([[i["mean"], i["low"], i["high"]] for i in intervals]).T
    errors = np.abs([mean - low, high - mean])
    axes.errorbar(
        np.arange(len(mean)) + shift, mean, errors, fmt="o", color=colour, capsize=4, clip_on=False
    )
