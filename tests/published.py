"""Real versions in a registry, without the wait for training."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from helpers import SMALL

from sparring.bundles.bundle import Bundle
from sparring.core.records import RecordsDigest, to_parquet
from sparring.infra.store.opening import open_store
from sparring.recipes.files import load_recipe
from sparring.registry.checkpoints import write_checkpoint
from sparring.registry.models import RUN_TAG
from sparring.registry.versions import Origin

RECIPE = load_recipe("kuhn", SMALL)


def bundle(seed):
    return Bundle(RECIPE, RECIPE.make_algorithm().learner(seed, "cpu").export())


def publish(lineage, number, parent=None):
    made, parent = bundle(number), number - 1 if parent is None else parent
    checkpoint = f"models/{lineage.model}/checkpoints/{number}"
    origin = Origin(made.digest, parent, number, number, number, "kuhn", 1, "r", checkpoint, "c")
    return lineage.publish(made, origin)


def play_round(lineage, number):
    """As a trainer does: from `staging`, with records and a checkpoint that hold `number`."""
    store, parent, made = open_store(), lineage.next_parent(), bundle(number)
    parent, at = (parent.number, parent.origin.round + 1) if parent else (0, 1)
    folder, records, digest = (
        f"models/{lineage.model}",
        pa.table({"steps": [number]}),
        RecordsDigest(),
    )
    digest.update(records)
    store.put(f"{folder}/records/{at:06}/00000.parquet", to_parquet(records))
    key = f"{folder}/checkpoints/{at:06}-{number}-{lineage.curves.run.run_id}"
    checkpoint = key, write_checkpoint(store, key, {"number": np.array([number])})
    origin = Origin(made.digest, parent, at, at, at, "kuhn", 1, digest.hexdigest(), *checkpoint)
    return lineage.publish(made, origin)


def win(lineage, version):
    champion = lineage.stage("production")
    evidence = {"verdict": "better" if champion else "first"}
    return lineage.record_verdict(version, champion, evidence, promote=True)


def folder_of(version):
    return Path(version.source.removeprefix("file://"))


def curve(registry, model, metric):
    history = registry.client.get_metric_history(registry.model(model).tags[RUN_TAG], metric)
    return sorted((point.step, point.value) for point in history)
