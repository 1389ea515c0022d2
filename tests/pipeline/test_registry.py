import dataclasses
import json
import socket
from unittest import mock

import numpy as np
import pytest
from helpers import assert_same_arrays
from published import bundle, folder_of, publish

import sparring
from sparring.bundles.bundle import MANIFEST, WEIGHTS
from sparring.core.errors import InputError, SparringError
from sparring.games.poker.variants import Kuhn
from sparring.infra.store.opening import open_store
from sparring.judges.scores import Score
from sparring.learning.storage import MemoryStorage, ReservoirStorage
from sparring.registry import checkpoints
from sparring.registry.connection import plain_errors
from sparring.registry.lineage import Lineage
from sparring.registry.models import RUN_TAG, Registry
from sparring.registry.stages import Stages


@pytest.fixture
def downloads(monkeypatch):
    from mlflow import artifacts

    found, download = [], artifacts.download_artifacts
    monkeypatch.setattr(
        artifacts, "download_artifacts", lambda uri, **k: found.append(uri) or download(uri, **k)
    )
    return found


def test_late_agent_downloads_only_the_newest_of_21_versions(lineage, downloads):
    versions = [publish(lineage, number) for number in range(1, 22)]
    agent = sparring.load("kuhn@staging")
    assert (agent.version, agent.refresh(), downloads) == (21, False, [versions[-1].source])

    before, later = agent.policy("r:K"), [publish(lineage, number) for number in (22, 23)]
    assert agent.policy("r:K") == before
    assert (agent.refresh(), agent.version, downloads[1:]) == (True, 23, [later[-1].source])
    assert agent.policy("r:K") != before
    assert not sparring.load("kuhn@21").refresh()


def test_agent_keeps_its_version_when_the_next_is_damaged(lineage, caplog):
    publish(lineage, 1)
    agent = sparring.load("kuhn@staging")
    (folder_of(publish(lineage, 2)) / WEIGHTS).write_bytes(bundle(9).files[WEIGHTS])
    assert (agent.refresh(), agent.version) == (False, 1)
    assert "does not match its hash" in caplog.text


def test_bundle_swapped_whole_is_refused(lineage):
    bundle(9).write(folder_of(publish(lineage, 1)))
    with pytest.raises(SparringError, match="kuhn@1 is damaged"):
        sparring.load("kuhn@1")


def test_moves_follow_the_policy_and_repeat_with_a_seed(tmp_path):
    bundle(0).write(tmp_path / "my agent")
    first, second = (sparring.load(tmp_path / "my agent", seed=1) for _ in range(2))
    moves = [first.act(":Q") for _ in range(500)]
    assert moves == [second.act(":Q") for _ in range(500)]
    assert moves.count("r") / 500 == pytest.approx(first.policy(":Q")["r"], abs=0.07)


def test_baseline_needs_no_registry(home):
    agent = sparring.load("holdem:always-raise")
    assert (agent.act("r300c/:AsKd/Qh7c2d"), agent.version, agent.refresh()) == (
        "r600",
        None,
        False,
    )
    assert not home.exists()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("kuhn", "no production version yet"),
        ("kuhn@9", "no version 9. Its newest is kuhn@1"),
        ("kuhn@latest", "staging, production or a version number"),
        ("kunh", "Did you mean kuhn"),
        ("leduc", "sparring train leduc"),
        ("kuhn:unifrom", "Did you mean uniform"),
        ("chess:uniform", 'no game or model "chess"'),
        ("x' OR '1'='1", "is not an agent"),
        ("", "is not an agent"),
    ],
)
def test_unknown_agent_is_explained(lineage, name, complaint):
    publish(lineage, 1)
    with pytest.raises(InputError, match=complaint):
        sparring.load(name)


def test_model_refuses_other_rules_and_later_formats(tmp_path, monkeypatch):
    bundle(0).write(tmp_path)
    monkeypatch.setattr(Kuhn, "rules_version", 2)
    with pytest.raises(SparringError, match="version 1 of the rules"):
        sparring.load(tmp_path)
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    (tmp_path / MANIFEST).write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(SparringError, match="bundle format 2"):
        sparring.load(tmp_path)


def test_registration_that_is_repeated_makes_no_second_version(lineage, registry):
    with mock.patch.object(Stages, "move", side_effect=SystemExit), pytest.raises(SystemExit):
        publish(lineage, 1)
    assert (registry.numbers("kuhn"), registry.stages("kuhn")["staging"]) == ([1], None)
    assert (
        publish(Lineage(registry, open_store(), "kuhn"), 1).number
        == registry.stages("kuhn")["staging"]
        == 1
    )
    assert registry.numbers("kuhn") == [1]


def test_verdict_against_a_replaced_champion_is_void(lineage, registry):
    first, _, third = (publish(lineage, number) for number in (1, 2, 3))
    registry.client.set_registered_model_alias("kuhn", "production", "2")
    assert lineage.record_verdict(third, first, {"verdict": "better"}, promote=True)["void"]
    assert registry.stages("kuhn")["production"] == 2


def test_scores_by_other_settings_go_on_another_curve(lineage, registry):
    version, score = publish(lineage, 1), Score(1, 1, 1, "chips", 0)
    for value, bets in enumerate(["B_5", "B_2", "B_5"]):
        lineage.curves.record_score(
            version, "lbr", {"bets": bets}, dataclasses.replace(score, value=value)
        )
    history = registry.client.get_metric_history(registry.model("kuhn").tags[RUN_TAG], "lbr")
    assert sorted(point.value for point in history) == [0, 2]


def test_registry_that_is_down_gives_a_plain_error(monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        with pytest.raises(SparringError, match="registry at MLFLOW_TRACKING_URI failed"):
            sparring.load("kuhn")


def test_full_database_is_named_when_a_query_flushes_the_write():
    from mlflow.store.tracking.dbmodels.models import SqlTag
    from sqlalchemy import create_engine, orm, text

    SqlTag.__table__.create(engine := create_engine("sqlite://"))
    with orm.Session(engine) as session:
        session.execute(text("PRAGMA max_page_count = 1"))
        session.add(SqlTag(run_uuid="run", key="key", value="x" * 100_000))
        with pytest.raises(SparringError, match="disk is full"), plain_errors():
            session.query(SqlTag).count()


def test_home_may_have_any_name(tmp_path, monkeypatch):
    odd = tmp_path / "my é 100%41 #1?"
    monkeypatch.setenv("SPARRING_HOME", str(odd))
    publish(Lineage(Registry(), open_store(), "kuhn"), 1)
    assert sparring.load("kuhn@1").version == 1
    assert list(tmp_path.iterdir()) == [odd]


def test_checkpoint_in_many_parts_is_whole_or_refused(home, monkeypatch):
    monkeypatch.setattr(checkpoints, "PART_BYTES", 1000)
    store, rng = open_store(), np.random.default_rng(0)
    state = {"a:b": rng.random((70, 9)).T, "none": np.zeros((0, 3), np.uint8), "one": np.array(3)}
    digest = checkpoints.write_checkpoint(store, "c", state)
    assert_same_arrays(checkpoints.read_checkpoint(store, "c", digest), state)
    assert len(store.keys("c")) > 5
    store.put("c/part-0002.safetensors", store.get("c/part-0001.safetensors"))
    with pytest.raises(SparringError, match="damaged"):
        checkpoints.read_checkpoint(store, "c", digest)


@pytest.mark.parametrize("kind", [MemoryStorage, ReservoirStorage])
def test_checkpoints_write_only_new_rows_and_each_reads_whole_and_alone(home, monkeypatch, kind):
    monkeypatch.setattr(checkpoints, "LEAST_TRACKED_BYTES", 1)
    monkeypatch.setattr(checkpoints, "PART_BYTES", 100_000)
    store, rng, sent = open_store(), np.random.default_rng(0), [0]
    put, writer, storage = store.put, checkpoints.CheckpointWriter(store), kind(5000)
    store.put = lambda key, data: (sent.append(len(data)), put(key, data))
    for number in range(60):
        storage.write({"rows": rng.random((3000 if number == 0 else 100, 8))}, rng)
        state = storage.state_dict() | {"number": np.array([number])}
        digest = writer.write(f"c/{number}", state)
        # Once, the checkpoint that the next would link to is gone.
        assert_same_arrays(checkpoints.read_checkpoint(store, f"c/{number}", digest), state)
        assert store.size(f"c/{number}") < 2.1 * state["rows"].nbytes
        store.delete(f"c/{number if number == 9 else number - 1}")
        if number != 9:
            assert checkpoints.verify_checkpoint(store, f"c/{number}", digest)
    assert sum(sent) < 6 * state["rows"].nbytes


def test_a_column_that_is_changed_in_place_is_written_whole(home, monkeypatch):
    monkeypatch.setattr(checkpoints, "LEAST_TRACKED_BYTES", 1)
    store, storage = open_store(), MemoryStorage(50)
    writer = checkpoints.CheckpointWriter(store)
    storage.write({"rows": np.zeros((50, 8))}, None)
    writer.write("first", storage.state_dict())
    storage.column("rows")[7] = 1
    digest = writer.write("second", storage.state_dict())
    assert checkpoints.read_checkpoint(store, "second", digest)["rows"].sum() == 8


def test_store_keys_cannot_leave_the_store():
    with pytest.raises(SparringError, match="not a key"):
        open_store().get("models/../../secret")


def test_speeds_of_a_machine_form_curves(registry):
    from sparring.registry.speeds import record_speeds

    for ops, machine in ((5, "one"), (7, "two"), (6, "one")):
        cases = [
            {"name": "a/b", "ops": ops, "peers": {"Its, own": {"ratio": 2}}},
            {"name": "failed"},
        ]
        record_speeds(registry, {"machine": machine, "cases": cases})
    experiment = registry.client.get_experiment_by_name("sparring speed").experiment_id
    _, first = registry.client.search_runs([experiment])
    points = registry.client.get_metric_history(first.info.run_id, "a/b")
    assert [(point.step, point.value) for point in points] == [(1, 5), (2, 6)]
    assert first.data.metrics["a/b beside Its own"] == 2


def test_version_registered_by_hand_does_not_stop_the_next(lineage, registry):
    first = publish(lineage, 1)
    registry.client.create_model_version("kuhn", first.source)
    assert registry.newest("kuhn").number == 1
    assert publish(lineage, 2).number == 3
