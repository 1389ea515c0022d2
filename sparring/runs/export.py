"""`export`: an agent as a folder that stands alone."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparring.bundles.bundle import Bundle
from sparring.bundles.carried import carried_files, require_standalone
from sparring.bundles.exports import Note, require_room, write_export
from sparring.bundles.player import Player
from sparring.core.errors import InputError
from sparring.infra import progress
from sparring.registry.card import CARD, model_card
from sparring.registry.players import find_player
from sparring.runs.scoring import play_match

_GAMES = 200


def export(
    agent: str, folder: Path, as_onnx: bool, level: int | None, include: Sequence[str]
) -> dict[str, Any]:
    require_room(folder)
    player = find_player(agent, level)
    if player.weights is None:
        raise InputError(f"{player.label} is scripted, and loads by that name with no registry.")
    # Importing the learner's own files shows what they import in turn.
    player.policy("cpu")
    whole = player.unweakened or player
    table, code = carried_files(whole.recipe, include)
    files = Bundle(whole.recipe, player.weights, player.playthroughs).files_with(table) | code
    onnx, strengths = None, {}
    if as_onnx:
        from sparring.onnx_export.writing import to_onnx

        progress.show("writing the graph")
        no_search = player.recipe.make_algorithm().with_less_search(0)
        net = dataclasses.replace(player.with_settings(no_search), label="the net alone")
        onnx = to_onnx(dataclasses.replace(net, label=player.label))
        files |= onnx.files
        if net.recipe != player.recipe:
            strengths = _with_and_without_search(player, net)
    files[CARD] = model_card(player, list(code), onnx, strengths).encode()
    source = player.facts.get("source", player.label)
    note = Note(
        source,
        player.version,
        {},
        player.facts,
        player.levels.stored() if player.levels else None,
        player.level,
    )
    write_export(files, note, folder, require_standalone if code else None)
    return {
        "agent": player.label,
        "version": player.version,
        "folder": str(folder),
        "files": sorted(files),
        "carries_code": bool(code),
    }


def _with_and_without_search(served: Player, net: Player) -> dict[str, Any]:
    name = served.recipe.make_game().reference_baseline
    baseline = Player(name, served.recipe, baseline=name)
    served = dataclasses.replace(served, label="The agent")
    return {
        "With search, as Sparring serves it": play_match(served, baseline, _GAMES),
        "Without search, as the graph plays": play_match(net, baseline, _GAMES),
        "What search adds": play_match(served, net, _GAMES),
    }
