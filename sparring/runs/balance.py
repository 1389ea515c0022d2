"""`balance`: what the self-play of one agent, or of two, says of their games."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sparring.bundles.player import Player
from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.seeds import derive_seed
from sparring.judges import balance
from sparring.judges.sampling import Duel, EvaluationJob, plan_chunks
from sparring.registry.players import find_players
from sparring.runs.scoring import MAX_CONTEST_GAMES, device_for, job_runner


class Census(NamedTuple):
    summary: dict[str, Any]
    # A record of each game.
    played: Array


def measure(
    agents: Sequence[str], games: int, actors: int | None, seed: int, settings: Sequence[str]
) -> list[Census]:
    if not 2 <= games <= MAX_CONTEST_GAMES:
        raise InputError(f"balance plays from 2 to {MAX_CONTEST_GAMES:,} games.")
    players = [player.with_settings(settings) for player in find_players(*agents)]
    plans = []
    for place, player in enumerate(players):
        game = player.recipe.make_game()
        if game.spec.variable_size:
            raise InputError(f"{game.name} is a problem to solve, and has no balance.")
        # Each has games of its own, so that their difference has a plain interval.
        plans.append(plan_chunks(Duel(game, None, 1), games, derive_seed(seed, "balance", place)))
    found = []
    with job_runner(actors, sum(map(len, plans)), device_for(*players)) as runner:
        for player, chunks in zip(players, plans, strict=True):
            main_line = balance.repeats_itself(
                player.recipe.make_game(), player.policy("cpu"), seed
            )
            half = 0 if main_line is None else (int(main_line["length"][0]) + 1) // 2
            varied = min(half, balance.STRAY_MOVES)
            job = EvaluationJob(player.recipe, None, player, varied=varied)
            played = runner.sample(job, chunks, f"{player.label} against itself")
            found.append(Census(_summary(player, played, main_line), played))
    return found


def _summary(player: Player, played: Array, main_line: Array | None) -> dict[str, Any]:
    game = player.recipe.make_game()
    found = {"agent": player.label, "version": player.version, **balance.summary(game, played)}
    found |= {"names": game.move_names()}
    if main_line is not None:
        found["main_line"] = {key: main_line[key][0].tolist() for key in ("results", "length")}
        moves = main_line["moves"][0]
        found["main_line"]["moves"] = moves[moves >= 0].tolist() if game.spec.width == 1 else []
    return found
