"""Registration: a validated round becomes a version, and `staging` moves to it."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.bundle import Bundle
from sparring.registry.versions import Origin, Version
from sparring.tasks.expectations import BadRecords
from sparring.tasks.round import Round
from sparring.tasks.train import Trained
from sparring.tasks.training import Training


@task(cache_policy=NO_CACHE, persist_result=False)
def register(
    training: Training, this: Round, parent: Version | None, trained: Trained, validated: str
) -> Version | None:
    """None if the round is void, because `staging` was moved while it ran."""
    learned = trained.learned
    if learned.records_sha256 != validated:
        raise BadRecords("what was validated is what was trained on")
    bundle, game = Bundle(training.recipe, learned.exported), training.recipe.make_game()
    origin = Origin(
        sha256=bundle.digest,
        parent=parent.number if parent else 0,
        round=this.number,
        tick=learned.tick,
        steps=learned.steps,
        game=game.name,
        rules_version=game.rules_version,
        records_sha256=validated,
        checkpoint=learned.checkpoint,
        checkpoint_sha256=learned.checkpoint_sha256,
    )
    version = training.lineage.publish(bundle, origin)
    if version:
        training.loaded = version.number
        losses = {f"loss/{name}": loss for name, loss in trained.losses.items()}
        training.lineage.record_metrics(version, losses | {"round": this.number})
    return version
