"""An export's model card."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sparring.bundles.player import Player
from sparring.core.game import Game
from sparring.core.plugins import find_learner
from sparring.registry import markdown, pages
from sparring.registry.evidence import match_text, score_text

if TYPE_CHECKING:
    from sparring.onnx_export.writing import Onnx

CARD = "README.md"
_MOVES_LISTED = 100
_MEANINGS = {
    "observation": "What the player to move sees, as described above",
    "legal": "True for each choice that may be made. Each head needs at least one",
    "memory": "Zeros when a game begins, and then this seat's last next_memory",
    "seat": "The player to move, counted from 0",
    "probabilities": "Of each choice. Each head's sum to 1",
    "action": "From -1 to 1, which stand for the bounds of the game's action",
    "value": "What the net expects the player to move to gain from here on",
    "next_memory": "To be given as memory at this seat's next move",
}


def model_card(
    player: Player, code: list[str], onnx: "Onnx | None", strengths: Mapping[str, Any]
) -> str:
    """`strengths` are matches, by what each shows."""
    game, facts = player.recipe.make_game(), player.facts
    source = facts.get("source", player.label)
    about = f"A `{markdown.text(player.recipe.learner.name)}` agent for {markdown.text(game.name)}."
    if "steps" in facts:
        about += f" Version {player.version}, after {facts['steps']:,} steps of self-play."
    if player.level and player.levels:
        about += f" It plays at level {player.level} of {len(player.levels.levels)}."
    parts = [f"# {markdown.text(source)}", about, "## The game", *_game(game), "## Using it"]
    parts.append(markdown.block([f'agent = sparring.load("FOLDER"{", trust=True" * bool(code)})']))
    if code:
        parts.append(
            f"Loading it with Sparring runs {markdown.text(', '.join(code))}. Read it first."
        )
    if onnx:
        parts += _graph(onnx)
    parts += ["## Strength", *_strength(player)]
    parts += [f"**{what}.** {markdown.text(match_text(each))}" for what, each in strengths.items()]
    # It is often read as plain text, so what cannot become a link is written plainly.
    card = re.sub(r"&#91;([-+\w., ]*)&#93;(?![(:])", r"[\1]", "\n\n".join(parts))
    return re.sub(r"&#64;(?=\d)", "@", card) + "\n"


def _game(game: Game) -> list[str]:
    spec = game.spec
    actions = f"{spec.continuous} numbers"
    if spec.heads:
        actions = "a choice of " + ", and one of ".join(str(head.size) for head in spec.heads)
    rows: list[list[object]] = [
        ["Players", spec.seats],
        ["Observation", game.observation_text],
        ["Action", actions],
    ]
    names = game.move_names() if len(spec.heads) == 1 and spec.choices <= _MOVES_LISTED else []
    if names != list(map(str, range(len(names)))):
        rows.append(["Choices, from 0", ", ".join(names)])
    return [markdown.table(["Part", "Is"], rows)]


def _graph(onnx: "Onnx") -> list[str]:
    ends = {"Input": onnx.inputs, "Output": onnx.outputs}
    rows = [
        [end, n, shape, _MEANINGS[n]] for end, each in ends.items() for n, shape in each.items()
    ]
    play = "take the likeliest choice" if onnx.greedy else "draw each choice by its probability"
    return [
        "`policy.onnx` is the net alone, and needs nothing else in this folder."
        + (f" To play as it was judged, {play}." if "probabilities" in onnx.outputs else ""),
        markdown.table(["End", "Name", "Type and shape", "Meaning"], rows),
        "`test-vectors.json` has one batch of inputs, and the outputs that they must give.",
    ]


def _strength(player: Player) -> list[str]:
    scores, evidence = player.facts.get("scores"), player.facts.get("evidence")
    parts = []
    if scores:
        rows = [[name, score_text(score)] for name, score in scores.items()]
        how = ", ".join(find_learner(player.recipe.learner.name).judged_with)
        parts += [
            f"As judged in training, {f'with `{how}`' if how else 'at full strength'}:",
            markdown.table(["Judge", "Score"], rows),
        ]
    verdict = pages.evidence_section(evidence, markdown.table) if evidence else pages.NOT_JUDGED
    parts.append(f"**The gate.** {verdict}")
    if player.levels:
        levels = enumerate(player.levels.levels, 1)
        ratings = [[n, f"{each.elo:.0f} [{each.low:.0f}, {each.high:.0f}]"] for n, each in levels]
        parts.append(markdown.table(["Level", "Elo over random play"], ratings))
    return parts
