"""The cross-table: a model's stages, champions and anchors, each against each."""

import itertools
import time

import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.errors import SparringError
from sparring.infra import progress
from sparring.interfaces import Array, Game
from sparring.judges.ratings import CrossTable, cross_table
from sparring.judges.sampling import Chunk, Duel, Hearing
from sparring.player import Player
from sparring.registry.players import fetch_player
from sparring.registry.retention import is_anchor
from sparring.seeds import derive_seed
from sparring.tasks.training import Training

MOST_VERSIONS, MOST_PASSES = 5, 25


@task(task_run_name="cross_table", cache_policy=NO_CACHE, persist_result=False)
def play_cross_table(training: Training, deadline: float) -> CrossTable | None:
    """Passes after the first are left out if they would end past `deadline` (monotonic)."""
    recipe, game = training.recipe, training.recipe.make_game()
    if type(game).duel is Game.duel or len(players := _players(training, game)) < 2:
        return None
    drawn: dict[tuple[int, int], list[Array]] = {
        pair: [] for pair in itertools.combinations(range(len(players)), 2)
    }
    workers = len(training.pool.workers)
    for turn in range(MOST_PASSES):
        started = time.monotonic()
        for (row, column), samples in drawn.items():
            seed = derive_seed(recipe.seed, "table", players[0][1].label, row, column, turn)
            chunks = [Chunk(Duel.chunk // 2, derive_seed(seed, part)) for part in range(workers)]
            hearing = Hearing(recipe, None, players[row][1], players[column][1])
            samples.append(training.pool.sample(hearing, chunks, "cross-table"))
        if 2 * time.monotonic() - started > deadline:
            break
    joined = {pair: np.concatenate(samples) for pair, samples in drawn.items()}
    table = cross_table([label for label, _ in players], joined, game.unit)
    training.lineage.record_cross_table(table, [p.version for _, p in players if p.version])
    return table


def _players(training: Training, game: Game) -> list[tuple[str, Player]]:
    registry, model = training.registry, training.model
    stages, kept = registry.stages(model), registry.numbers(model)
    anchors = [number for number in kept if is_anchor(number)]
    wanted = [*stages.values(), *anchors[:1], *training.lineage.champions[1:2], *anchors[::-1]]
    numbers = [number for number in dict.fromkeys(wanted) if number and number in kept]
    players = []
    for number in sorted(numbers[:MOST_VERSIONS], reverse=True):
        roles = ", ".join(stage for stage, holder in stages.items() if holder == number)
        try:
            player = fetch_player(registry, registry.require(model, number))
        except SparringError as error:
            progress.say(f"Left out of the cross-table: {error}")
        else:
            players.append((f"v{number} ({roles})" if roles else f"v{number}", player))
    if name := game.reference_baseline:
        players.append((name, Player(name, training.recipe, baseline=name)))
    return players
