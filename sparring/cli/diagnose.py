"""`diagnose`: a plot of the line that MuZero imagines, beside the real one."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.cli.plots import plot_path, write_plot
from sparring.core.errors import InputError
from sparring.games.boards.game import Board
from sparring.games.cartpole import CartPole
from sparring.infra.figures import new_figure
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.registry.players import find_player

if TYPE_CHECKING:
    from sparring.learners.muzero.diagnosis import Line

_FIGURES = {"value": "Value still to come", "reward": "Reward", "ends": "The game is over"}
_SIDES = ("imagined", "real")


def write_diagnosis(
    agent: str, position: str | None, steps: int, out: str | None
) -> dict[str, Any]:
    path = plot_path(out, "diagnosis")
    player = find_player(agent)
    settings = player.recipe.learner.settings
    learned = isinstance(settings, MuZeroSettings) and settings.model == "learned"
    if player.weights is None or not learned:
        raise InputError(f"{player.label} has no learned model to diagnose. Only MuZero has one.")
    game = player.recipe.make_game()
    if not isinstance(game, Board | CartPole):
        raise InputError(f"diagnose is for the board games and cartpole, and not {game.name}.")
    start = game.read_position(position) if position else game.state_at(game.blank[None])
    made = int(start.steps[0])

    from sparring.learners.muzero.diagnosis import unroll_line

    policy = player.policy("cpu")
    line = unroll_line(policy.planner, policy.settings, start, steps)
    ending = "The game is over." if start.over[0] else "The game goes on."
    if line.illegal is not None:
        ending = f"The model next imagines {game.action_names[line.illegal]}, which is illegal."
    # Untrained, the model's picture of the board would be noise.
    pictured = isinstance(game, Board) and settings.fit.observation_weight > 0
    title = f"{player.label} from {position or 'the start'}. {ending}"
    write_plot(_plot(game, line, title, made, pictured), path)
    rows = [
        {"move": game.action_names[move]}
        | {
            side: {key: getattr(getattr(line, side)[at], key) for key in _FIGURES}
            for side in _SIDES
        }
        for at, move in enumerate(line.moves)
    ]
    return {"version": player.version, "line": rows, "ending": ending, "plot": str(path)}


def _plot(game: Board | CartPole, line: "Line", title: str, made: int, pictured: bool) -> Any:
    sides = _SIDES[not pictured :] if isinstance(game, Board) else ()
    figure = new_figure(10, 5.4 + 1.5 * len(sides))
    figure.suptitle(title, fontsize=11, parse_math=False, wrap=True)
    *boards, curves, priors = figure.subfigures(
        len(sides) + 2, height_ratios=[*[1.5] * len(sides), 2.5, 2.5]
    )
    names = [game.action_names[move] for move in line.moves]
    for side, row in zip(sides, boards, strict=True):
        row.supylabel(side, fontsize=10)
        for at, axes in enumerate(row.subplots(1, len(names), squeeze=False)[0]):
            planes = getattr(line, side)[at].observation
            # Observations are from the side of the player to move. Colours stay with the seats.
            stones = (planes[..., 0] - planes[..., 1]) * (-1) ** (made + at + 1)
            axes.pcolormesh(stones[::-1], cmap="RdBu_r", vmin=-1.2, vmax=1.2, ec="0.8", lw=0.3)
            axes.set(xticks=[], yticks=[], aspect="equal")
            axes.set_title(f"after {names[at]}", fontsize=9)
    for (key, heading), axes in zip(_FIGURES.items(), curves.subplots(1, 3), strict=True):
        for side, style in zip(_SIDES, ("o--", "x-"), strict=True):
            axes.plot([getattr(view, key) for view in getattr(line, side)], style, label=side)
        axes.set_title(heading, loc="left", fontsize=10)
        axes.set_xticks(range(len(names)), names, fontsize=8)
        axes.set_xlabel("after the move")
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, -0.1), max(high, 1.1))
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    for side, axes in zip(_SIDES, priors.subplots(1, 2), strict=True):
        shares = np.array([view.prior for view in getattr(line, side)])
        image = axes.imshow(shares, cmap="Greens", vmin=0, vmax=1, aspect="auto")
        axes.set_title(f"Prior for the next move, {side}", loc="left", fontsize=10)
        axes.set_yticks(range(len(names)), [f"after {name}" for name in names], fontsize=8)
        ticks = range(0, len(game.action_names), -(-len(game.action_names) // 9))
        axes.set_xticks(ticks, [game.action_names[tick] for tick in ticks])
    priors.colorbar(image, ax=axes)
    return figure
