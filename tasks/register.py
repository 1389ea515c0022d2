"""Registration: a validated round becomes a version, and `staging` moves to it."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.bundles.bundle import Bundle
from sparring.bundles.player import Player
from sparring.bundles.playthroughs import record_playthroughs
from sparring.core.errors import Diverged
from sparring.judges.sampling import probe
from sparring.registry.curves import HOURS
from sparring.registry.pages import Data
from sparring.registry.versions import Origin, Version
from sparring.runs.round import Candidate
from sparring.runs.training import Training, timed

SAMPLE_GAMES = 6


@task(
    task_run_name="register, round {candidate.round_.number}",
    cache_policy=NO_CACHE,
    persist_result=False,
)
@timed("registration")
def register(training: Training, candidate: Candidate) -> Version | None:
    """None if the round is void, because `staging` was moved while it ran."""
    round_, learned, shards = candidate.round_, candidate.learned, candidate.shards
    pool = round_.pool
    player = Player(
        f"round {round_.number}", round_.recipe, learned.exported
    ).as_judged_in_training()
    with round_.blamed():
        _probe(candidate, player)
    drawing = pool.free_workers()[0].draw.remote(player)
    pictures, hashes = pool.fetch([drawing, candidate.checkpoint_hashes])
    checkpoint_sha256, acting_sha256 = hashes
    bundle = Bundle(round_.recipe, learned.exported, record_playthroughs(training.recipe))
    algorithm = training.recipe.make_algorithm()
    game, records = algorithm.game, algorithm.records
    origin = Origin(
        sha256=bundle.digest,
        parent=round_.parent.number if round_.parent else 0,
        round=round_.number,
        tick=learned.tick,
        steps=learned.steps,
        game=game.name,
        rules_version=game.rules_version,
        records_sha256=learned.records_sha256,
        checkpoint=candidate.checkpoint,
        checkpoint_sha256=checkpoint_sha256,
        seconds=(round_.parent.origin.seconds if round_.parent else 0) + candidate.seconds,
        phase=round_.recipe.phase_name,
    )
    data = Data(
        games=sum(shard.games for shard in shards),
        steps=candidate.steps,
        address=training.store.address(round_.records),
        samples=records.transcribe(shards[-1].read(training.store).slice(0, SAMPLE_GAMES)),
        pictures=pictures,
    )
    version = training.lineage.publish(bundle, origin, data, acting_sha256)
    training.note_registered(candidate, version)
    if version:
        spent = round_.worker_seconds()
        metrics = {n if "/" in n else f"loss/{n}": each for n, each in candidate.losses.items()}
        metrics["speed/steps-a-second"] = data.steps / round_.play_seconds
        metrics[HOURS] = origin.seconds / 3600
        metrics["training/staleness-in-ticks"] = learned.staleness
        metrics |= {f"time/{use}": each / sum(spent.values()) for use, each in spent.items()}
        metrics |= {f"agents/{name}": count for name, count in candidate.from_agents.items()}
        if learned.reuse:
            metrics["training/sample-reuse"] = learned.reuse
        training.lineage.curves.record_metrics(version, metrics | {"round": round_.number})
    return version


def _probe(candidate: Candidate, player: Player) -> None:
    """Finite weights can still overflow. What would be served plays a few games, and so do the
    weights with which the next round begins."""
    round_ = candidate.round_
    try:
        probe(round_.pool, player, round_.seed("probe"))
        round_.pool.fetch([candidate.trial_games])
    except Diverged as error:
        raise Diverged(
            f"Its version cannot play. {error} A lower learning rate may help."
        ) from error
