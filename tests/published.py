"""Real versions in a registry, without the wait for training."""

from pathlib import Path

from helpers import SMALL

from sparring.bundle import Bundle
from sparring.recipes.files import load_recipe
from sparring.registry.versions import Origin

RECIPE = load_recipe("kuhn", SMALL)


def bundle(seed):
    return Bundle(RECIPE, RECIPE.make_algorithm().learner(seed, "cpu").export())


def publish(lineage, number, parent=None):
    made, parent = bundle(number), number - 1 if parent is None else parent
    checkpoint = f"models/{lineage.model}/checkpoints/{number}"
    origin = Origin(made.digest, parent, number, number, number, "kuhn", 1, "r", checkpoint, "c")
    return lineage.publish(made, origin)


def win(lineage, version):
    champion = lineage.stage("production")
    evidence = {"verdict": "better" if champion else "first"}
    return lineage.record_verdict(version, champion, evidence, promote=True)


def folder_of(version):
    return Path(version.source.removeprefix("file://"))
