import pytest
from helpers import SMALL_MUZERO, run_ticks

from sparring.bundles.bundle import Bundle
from sparring.bundles.playthroughs import record_playthroughs
from sparring.recipes.files import load_recipe


@pytest.fixture(scope="session")
def bundle_of(tmp_path_factory):
    """Gives the folder of a bundle that has had a few ticks of training."""

    def make(source, *settings, ticks=1, steps=300):
        recipe = load_recipe(source, settings)
        algorithm = recipe.make_algorithm()
        learner = algorithm.learner(0, "cpu")
        if ticks:
            run_ticks(algorithm, learner, range(ticks), steps)
        folder = tmp_path_factory.mktemp("bundle") / "bot"
        Bundle(recipe, learner.export(), record_playthroughs(recipe)).write(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def small_othello(bundle_of):
    return bundle_of("othello", *SMALL_MUZERO, "learner.test_search.endgame=4", ticks=0)
