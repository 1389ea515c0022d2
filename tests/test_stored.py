"""What a release stored must open in every later one. Never rewrite `stored/`: add to it."""

import hashlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_same_arrays, broken_rules

import sparring
from sparring import parts
from sparring.bundles.bundle import Bundle
from sparring.core.records import Batch, from_parquet
from sparring.infra.services.up import Services
from sparring.infra.store.base import FolderStore
from sparring.judges.league import LeagueRating
from sparring.judges.schedule import AlphaSpending
from sparring.recipes.files import adjusted, load_recipe
from sparring.registry import markdown
from sparring.registry.checkpoints import read_checkpoint
from sparring.registry.datasets import Dataset
from sparring.registry.evidence import grounds, resume_alpha_spending
from sparring.registry.history import History
from sparring.registry.pages import evidence_section
from sparring.registry.versions import Version

STORED = Path(__file__).parent / "stored" / "format-1"
STORE = FolderStore(STORED / "store")


def test_bundle_plays_as_it_did():
    agent = sparring.load(STORED / "bundle")
    for position, policy in json.loads((STORED / "answers.json").read_text()).items():
        assert agent.policy(position) == pytest.approx(policy, abs=1e-5)


def test_evidence_shows_and_leaves_the_next_run_its_whole_error_rate():
    stored = json.loads((STORED.parent / "evidence-1.json").read_text())
    first, second = map(grounds, stored)
    assert first.startswith("first judged version: exploitability 0.3865 chips a hand")
    assert second.startswith("better than v1: exploitability 0.3384 chips a hand")
    assert evidence_section(stored[1], markdown.table).startswith("Promoted: better than v1.")
    version = Version("kuhn", 2, "", None, {"evidence": json.dumps(stored[1])})
    assert resume_alpha_spending([version]) == AlphaSpending()


def test_recipe_reads_as_it_did():
    recipe = Bundle.read(STORED / "bundle", "sample").recipe
    assert load_recipe(str(STORED / "recipe.toml")) == recipe


def test_checkpoint_with_deltas_restores_whole():
    store = FolderStore(STORED.parent)
    digest = hashlib.sha256(store.get("checkpoint-2/checkpoint.json")).hexdigest()
    state = read_checkpoint(store, "checkpoint-2", digest)
    expected = np.arange(128, dtype=np.int16).reshape(32, 4)
    expected[[3, 9]], expected[30] = -1, -2
    np.testing.assert_array_equal(state["rows"], expected)
    assert state["updates"].tolist() == [3]


def test_tags_lead_to_a_checkpoint_that_restores_whole():
    class Found:
        name, version, source = "sample", 1, ""
        tags = json.loads((STORED / "tags.json").read_text())

    origin = Version.from_mlflow(Found).origin
    bundle = Bundle.read(STORED / "bundle", "sample", origin.sha256)
    state = read_checkpoint(STORE, origin.checkpoint, origin.checkpoint_sha256)
    learner = bundle.recipe.make_algorithm().learner(0, "cpu")
    learner.load_state_dict(state)
    assert_same_arrays(learner.export(), bundle.weights)
    assert_same_arrays(learner.state_dict(), state)


def test_dataset_opens_and_its_games_replay():
    recipe = load_recipe(str(STORED / "recipe.toml"))
    kind = recipe.make_algorithm().records
    (shard,) = Dataset.open(STORE, "sample", recipe, create=False).shards
    found = kind.audit(shard.read(STORE))
    assert len(found["fingerprint"]) == shard.games > 0
    for check in kind.checks:
        assert ((check.low <= found[check.column]) & (found[check.column] <= check.high)).all()


def test_dataset_names_who_played_each_shard():
    store, recipe = (
        FolderStore(STORED.parent / "dataset-2"),
        load_recipe(str(STORED / "recipe.toml")),
    )
    (shard,) = Dataset.open(store, "sample", recipe, create=False).shards
    assert (shard.played_by, shard.read(STORE).num_rows) == ("sample@1", shard.games)


def test_export_knows_its_version(tmp_path):
    for folder in (STORED / "bundle", STORED.parent / "export-1"):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    assert sparring.load(tmp_path).version == 7


def test_export_with_levels_plays_at_each():
    folder, answers = STORED.parent / "export-2", json.loads((STORED / "answers.json").read_text())
    full, easiest = sparring.load(folder), sparring.load(folder, level=1)
    assert full.version == 7
    for position, policy in answers.items():
        assert full.policy(position) == pytest.approx(policy, abs=1e-5)
        even = dict.fromkeys(policy, 1 / len(policy))
        assert easiest.policy(position) == pytest.approx(even, abs=1e-5)


def test_moves_tell_the_same_history():
    common = json.loads((STORED / "tags.json").read_text())
    versions = [
        Version.from_mlflow(
            SimpleNamespace(name="sample", version=n, source="", tags=common | tags)
        )
        for n, tags in json.loads((STORED.parent / "moves-1.json").read_text()).items()
    ]
    stages = {"staging": 3, "production": 7}
    model = SimpleNamespace(aliases=stages, tags={})
    history = History(SimpleNamespace(model=lambda _: model, versions=lambda _: versions), "")
    actions = [move.action for move in history.moves]
    assert actions == [*["gate"] * 4, "pin", "rollback", "promote", "unpin"]
    assert (history.champions(), history.rolled_back()) == ([7, 3, 2, 1], {4, 5, 6})


def test_numbered_moves_tell_the_same_history_with_one_that_was_cut_short():
    common = json.loads((STORED / "tags.json").read_text())
    stored = json.loads((STORED.parent / "moves-2.json").read_text())
    versions = [
        Version.from_mlflow(SimpleNamespace(name="sample", version=n, source="", tags=common | t))
        for n, t in stored.pop("versions").items()
    ]
    model = SimpleNamespace(**stored)
    history = History(SimpleNamespace(model=lambda _: model, versions=lambda _: versions), "")
    actions = [move.action for move in history.moves]
    assert actions == [*["gate"] * 3, "rollback", "undo", "pin", "promote"]
    assert (history.champions(), history.rolled_back()) == ([2, 6, 4], set())


def test_services_keep_their_ports(monkeypatch):
    monkeypatch.setenv("SPARRING_HOME", str(STORED.parent / "services-1"))
    assert Services.read().ports == {"prefect": 4200, "mlflow": 5000}


@pytest.mark.parametrize("kind", ["mlp", "rules", "resnet", "one-player"])
def test_muzero_plays_as_it_did_and_trains_on_from_its_checkpoint_and_records(kind):
    folder = STORED.parent / "muzero-1" / kind
    answers, bundle = json.loads((folder / "answers.json").read_text()), Bundle.read(folder, kind)
    for key, changes in (("policies", []), ("priors", ["learner.test_search.simulations=0"])):
        algorithm = adjusted(bundle.recipe, changes).make_algorithm()
        for position, policy in answers[key].items():
            found = algorithm.game.ask(algorithm.policy(bundle.weights, "cpu"), position)
            assert found == pytest.approx(policy, abs=1e-4)

    state = read_checkpoint(FolderStore(folder), "checkpoint", answers["checkpoint"])
    learner = algorithm.learner(1, "cpu")
    learner.load_state_dict(state)
    assert_same_arrays(learner.export(), bundle.weights)
    assert_same_arrays(learner.state_dict(), state | {"replay/oldest": np.array([0])})
    games = algorithm.records.upgrade(from_parquet((folder / "records.parquet").read_bytes(), kind))
    assert not broken_rules(algorithm.records, games)
    assert learner.update([Batch(games, 0)], 0)["policy"] > 0


@pytest.mark.parametrize("kind", ["router", "dan"])
def test_routing_solves_as_it_did_and_trains_on_from_its_checkpoint_and_records(kind):
    folder = STORED.parent / "routing-1" / kind
    answers, bundle = json.loads((folder / "answers.json").read_text()), Bundle.read(folder, kind)
    assert sparring.load(folder).solve(answers["points"], 3).routes == answers["routes"]

    state = read_checkpoint(FolderStore(folder), "checkpoint", answers["checkpoint"])
    learner = bundle.recipe.make_algorithm().learner(1, "cpu")
    learner.load_state_dict(state)
    assert_same_arrays(learner.export(), bundle.weights)
    assert_same_arrays(learner.state_dict(), state)
    games = from_parquet((folder / "records.parquet").read_bytes(), kind)
    assert learner.update([Batch(games, 0)], 0) == pytest.approx(answers["losses"], rel=1e-2)


@pytest.mark.parametrize("kind", sorted(p.name for p in (STORED.parent / "stepping-1").iterdir()))
def test_ppo_and_its_kin_play_as_they_did_and_train_on_from_checkpoint_and_records(kind):
    folder = STORED.parent / "stepping-1" / kind
    answers, bundle = json.loads((folder / "answers.json").read_text()), Bundle.read(folder, kind)
    found = sparring.load(folder).policy(answers["position"])
    for pair, expected in zip(found.items(), answers["policy"].items(), strict=True):
        assert pair[1] == pytest.approx(expected[1], abs=1e-4)
        if pair[0].startswith("["):
            assert json.loads(pair[0]) == pytest.approx(json.loads(expected[0]), abs=1e-4)

    state = read_checkpoint(FolderStore(folder), "checkpoint", answers["checkpoint"])
    learner = (algorithm := bundle.recipe.make_algorithm()).learner(1, "cpu")
    learner.load_state_dict(state)
    assert_same_arrays(learner.export(), bundle.weights)
    ring = {"replay/oldest": np.array([0])} if bundle.recipe.learner.name == "muzero" else {}
    assert_same_arrays(learner.state_dict(), state | ring)
    games = algorithm.records.upgrade(from_parquet((folder / "records.parquet").read_bytes(), kind))
    assert not broken_rules(algorithm.records, games)
    losses = learner.update([Batch(games, 0)], 0)
    losses = {name: loss for name, loss in losses.items() if not name.startswith("ppo/")}
    assert losses == pytest.approx(answers["losses"], rel=2e-2, abs=1e-3)


@pytest.mark.parametrize("kind", ["knights", "lewis", "sheriff"])
def test_sides_that_were_trained_as_rivals_and_are_none_play_as_they_did(kind):
    folder = STORED.parent / "sides-1" / kind
    answers = json.loads((folder / "answers.json").read_text())
    found = sparring.load(folder).policy(answers["position"])
    assert found == pytest.approx(answers["policy"], abs=1e-4)


@pytest.mark.parametrize("kind", ["holdem", "leduc"])
def test_cfr_plays_as_it_did_and_trains_on_from_its_checkpoint(kind):
    folder = STORED.parent / "cfr-1" / kind
    answers, bundle = json.loads((folder / "answers.json").read_text()), Bundle.read(folder, kind)
    agent = sparring.load(folder)
    for position, policy in answers["policies"].items():
        assert agent.policy(position) == pytest.approx(policy, abs=1e-5)

    state = read_checkpoint(FolderStore(folder), "checkpoint", answers["checkpoint"])
    learner = bundle.recipe.make_algorithm().learner(1, "cpu")
    learner.load_state_dict(state)
    assert abs(learner.export()["policy"].astype(int) - bundle.weights["policy"]).max() <= 1
    assert_same_arrays(learner.state_dict(), state)


def test_saved_replay_buffer_samples_as_it_did():
    buffer = parts.ReplayBuffer(parts.MemoryStorage(4), parts.Prioritized())
    buffer.restore(STORED.parent / "replay-1.npz")
    assert buffer.sample(8).rows["number"].tolist() == [4, 4, 3, 5, 4, 4, 4, 4]


def test_league_tag_gives_the_same_standing():
    tags = json.loads((STORED.parent / "league-1.json").read_text())
    tag = Version("sample", 3, "", None, tags).read_tags("league")[""]
    assert LeagueRating.from_tag(tag) == LeagueRating(252.5, [1, 2], [0.8, 0.55])
