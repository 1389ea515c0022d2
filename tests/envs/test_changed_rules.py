"""A version runs only the file that its user named, and only under the rules that it learned."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import sparring
from sparring import InputError, SparringError
from sparring.bundles import playthroughs
from sparring.bundles.bundle import Bundle
from sparring.core import own_files
from sparring.infra.store.opening import open_store
from sparring.recipes.files import load_recipe
from sparring.registry.datasets import Dataset
from sparring.registry.lineage import Lineage
from sparring.registry.models import Registry
from sparring.registry.players import find_player
from sparring.registry.versions import Origin
from sparring.runs import scoring
from sparring.runs.request import Request
from sparring.runs.sweep_plan import SweepPlan

EXAMPLES = Path(__file__).parents[2] / "examples"
STRAY = "open('ran', 'w')\n"


def restart():
    """A process reads a file once."""
    own_files._texts.clear()
    playthroughs._compared.clear()


@pytest.fixture(scope="module")
def recorded():
    return playthroughs.record_playthroughs(load_recipe(str(EXAMPLES / "nim.toml")))


@pytest.fixture
def game(tmp_path, monkeypatch, recorded):
    """Nim's file, with an agent in `bot` of the working folder."""
    folder = shutil.copytree(EXAMPLES, tmp_path / "games")
    recipe = load_recipe(str(folder / "nim.toml"))
    weights = recipe.make_algorithm().learner(0, "cpu").export()
    Bundle(recipe, weights, recorded).write(tmp_path / "bot")
    monkeypatch.chdir(tmp_path)
    restart()
    yield folder / "nim.py"
    restart()


def edit(game, old, new):
    assert old in game.read_text()
    game.write_text(game.read_text().replace(old, new))
    restart()


def test_file_of_the_same_name_in_the_working_folder_is_not_run(game, monkeypatch):
    moved = game.rename(Path("elsewhere.py").absolute())
    Path("nim.py").write_text(STRAY)
    with pytest.raises(SparringError, match=r"There is no file .*games/nim.py.*SPARRING_FILES"):
        sparring.load("./bot")
    manifest = Path("bot/bundle.json")
    manifest.write_text(manifest.read_text().replace(str(game), "nim.py"))
    with pytest.raises(SparringError, match="SPARRING_FILES"):
        sparring.load("./bot")
    assert not Path("ran").exists()

    moved.replace("nim.py")
    monkeypatch.setenv("SPARRING_FILES", "other.py:nim.py")
    assert sparring.load("./bot").begin().act([0] * 21, [1]) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import sparring", "# A new comment.\nimport sparring"),
        ("self.stones", "self.pile"),
        ("1 - self.turn", "(self.turn + 1) % 2"),
        ("self.stones == count", "(self.stones == count) * (1 + 2e-7)"),
    ],
)
def test_edit_that_leaves_the_rules_is_no_change(game, old, new):
    edit(game, old, new)
    assert sparring.load("./bot").begin().act([0] * 21, [2]) == 2


@pytest.mark.parametrize(
    ("old", "new", "what"),
    [
        ("self.turn == 0 else", "self.turn == 1 else", "rewards"),
        ("else [1, -1]", "else [1, -0.99]", "rewards"),
        ("(10, 21)", "(9, 21)", "turns"),
        ("min(3, self.stones)", "min(2 if self.stones == 17 else 3, self.stones)", "turns"),
        ("self.stones == count", "self.stones == 20 - count", "observations"),
        ("range(21)", "range(22)", "observations"),
        (
            "self.stones -= action + 1",
            "self.stones -= action + 1 + 0 // (self.stones - 7)",
            "turns",
        ),
    ],
)
def test_changed_rules_are_refused_before_play(game, old, new, what):
    edit(game, old, new)
    with pytest.raises(InputError, match=f"rules of nim.py:Nim have changed.*give other {what}"):
        sparring.load("./bot")


def test_change_can_be_accepted_and_is_still_said(game, monkeypatch, caplog):
    edit(game, "(10, 21)", "(9, 21)")
    monkeypatch.setenv("SPARRING_ACCEPT_CHANGED_RULES", "1")
    sparring.load("./bot")
    assert "have changed since ./bot was made" in caplog.text


@pytest.mark.parametrize(
    "start", ["__import__('secrets').choice(range(10, 21))", "10 + hash('stones') % 1009"]
)
def test_game_that_does_not_repeat_in_another_process_gets_no_record(game, start):
    edit(game, "rng.integers(10, 21)", start)
    assert playthroughs.record_playthroughs(load_recipe(str(game.with_suffix(".toml")))) is None


def test_file_beside_the_game_is_imported_before_one_in_the_working_folder(game, monkeypatch):
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    (game.parent / "nim_helper.py").write_text("")
    Path("nim_helper.py").write_text(STRAY)
    edit(game, "import sparring", "import sparring, nim_helper")
    sparring.load("./bot")
    assert not Path("ran").exists()
    assert sys.path[0] == ""


def test_agents_of_two_files_with_one_name_meet_only_under_the_same_rules(game, tmp_path):
    def compare():
        recipe = load_recipe(str(other / "nim.toml"))
        Bundle(recipe, recipe.make_algorithm().learner(1, "cpu").export()).write(tmp_path / "rival")
        return scoring.compare("./bot", "./rival", games=4)

    other = shutil.copytree(game.parent, tmp_path / "other")
    assert compare()["games"] == 4
    edit(other / "nim.py", "self.turn == 0 else", "self.turn == 1 else")
    with pytest.raises(InputError, match=r"different games.*other rules"):
        compare()


def test_dataset_follows_its_game_to_another_folder_but_not_to_other_rules(game, tmp_path):
    def open_with(folder):
        recipe = load_recipe(str(folder / "nim.toml"))
        return Dataset.open(open_store(), "games", recipe, create=True)

    open_with(game.parent).add_round(open_store(), [], "")
    other = shutil.copytree(game.parent, tmp_path / "other")
    assert open_with(other).rounds == 1
    edit(other / "nim.py", "(10, 21)", "(9, 21)")
    with pytest.raises(InputError, match="have changed since the dataset games was made"):
        open_with(other)


def publish(model):
    registry, made = Registry(), Bundle.read(Path("bot"), "bot")
    origin = Origin(made.digest, 0, 1, 1, 1, "nim", 1, "r", "checkpoint", "c")
    Lineage(registry, open_store(), model).publish(made, origin)
    return registry


def test_recipes_files_serve_its_own_model_and_no_other(game, tmp_path):
    publish("bystander")
    registry = publish("trained")
    moved = shutil.copytree(game.parent, tmp_path / "moved")
    Request(str(moved / "nim.toml"), "trained").continued(registry)
    files = {
        name: find_player(name).recipe.own_files() for name in ("trained@1", "bystander@1", "./bot")
    }
    assert files == {
        "trained@1": [str(moved / "nim.py")],
        "bystander@1": [str(game)],
        "./bot": [str(game)],
    }


def test_sweeps_files_serve_each_of_its_earlier_trials(game, tmp_path):
    publish("s-t1-s1")
    registry = publish("s-t2-s1")
    moved = game.parent.rename(tmp_path / "moved")
    restart()
    vary = ["learner.fit.rate=0.001,0.002"]
    SweepPlan(str(moved / "nim.toml"), vary, name="s", rounds=1).continued(registry)
    for trial in ("s-t1-s1@1", "s-t2-s1@1"):
        assert find_player(trial).recipe.own_files() == [str(moved / "nim.py")]


def test_sweep_does_not_go_on_under_other_rules(game):
    def continued():
        recipe, vary = str(game.with_suffix(".toml")), ["learner.fit.rate=0.001,0.002"]
        return SweepPlan(recipe, vary, name="s", rounds=1).continued(registry)

    registry = publish("s-t1-s1")
    continued()
    edit(game, "(10, 21)", "(9, 21)")
    with pytest.raises(InputError, match="have changed since s-t1-s1@1 was made"):
        continued()


def test_stored_playthroughs_still_match_and_a_later_format_is_refused():
    stored = json.loads((Path(__file__).parents[1] / "stored" / "playthroughs-1.json").read_text())
    recipe = load_recipe(str(EXAMPLES / "nim.toml"))
    playthroughs.require_same_rules(recipe, stored | {"file": "edited"}, "sample")
    with pytest.raises(SparringError, match="playthroughs format 2"):
        playthroughs.read_playthroughs({"playthroughs": stored | {"format": 2}}, "sample")
