import json
import re
import shutil
import threading
import time

import published
import pytest
from helpers import SMALL, assert_same_arrays
from published import curve

import sparring
from sparring.bundles.bundle import Bundle
from sparring.cli.status import read_status, status_lines
from sparring.core.errors import Diverged, InputError, SparringError
from sparring.infra import progress
from sparring.infra.store.opening import open_store
from sparring.registry import stage_commands
from sparring.registry.checkpoints import read_checkpoint
from sparring.registry.history import History
from sparring.registry.lineage import Lineage
from sparring.registry.models import Registry
from sparring.registry.versions import Origin
from sparring.runs.request import Request

SHORT = [
    *SMALL,
    "self_play.actors=1",
    "self_play.steps_per_tick=2001",
    "self_play.ticks_per_round=6",
]


def state_of(registry, model, number):
    origin = registry.version(model, number).origin
    return read_checkpoint(open_store(), origin.checkpoint, origin.checkpoint_sha256)


def task_states():
    """The newest flow run's tasks, as the Prefect server has them."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.client.schemas.sorting import FlowRunSort

    with get_client(sync_client=True) as client:
        run = client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)[0]
        tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run.id]}))
    return run.state_name, {(re.split("[,-]", task.name)[0], task.state_name) for task in tasks}


@pytest.mark.smoke
def test_toy_with_simultaneous_moves_memory_and_continuous_actions_is_improved(
    improve, registry, toy
):
    result = improve(toy, rounds=3)
    assert (result["staging"], result["production"], result["steps"]) == (3, 3, 36_000)
    assert 0 < result["seconds"]["orchestration"] < result["seconds"]["total"]
    steps, closeness = zip(*curve(registry, "toy", "closeness"), strict=True)
    assert steps == (12_000, 24_000, 36_000)
    assert closeness[0] < closeness[1] < closeness[2] < 0

    version = registry.version("toy", "production")
    evidence = json.loads(version.tags["evidence"])
    assert (version.origin.parent, evidence["verdict"], evidence["champion"]) == (2, "better", 2)
    assert evidence["scores"]["closeness"]["low"] > evidence["champion_scores"]["closeness"]["high"]

    names = ("self_play", "train", "validate", "register", "evaluate", "promote", "cross_table")
    wanted, deadline = ("Completed", {(name, "Completed") for name in names}), time.monotonic() + 30
    while task_states() != wanted and time.monotonic() < deadline:
        time.sleep(0.5)
    assert task_states() == wanted


def test_toy_learns_from_a_generated_dataset(improve, registry, toy):
    from sparring.flows.generate import generate

    made = generate(toy, dataset="noise", rounds=2, actors=2)
    assert (made["games"], made["version"], registry.models()) == (4000, None, [])
    offline = ["learner.name=toys:Offline", "learner.rate=0.3"]
    with pytest.raises(InputError, match="only learns from stored records"):
        Request(toy, settings=offline)
    with pytest.raises(InputError, match="holds games of"):
        Request("kuhn", settings=["self_play.dataset=noise"])
    improve(toy, rounds=2, settings=[*offline, "self_play.dataset=noise"])
    gain = registry.fetch(registry.version("toy", "production")).weights["gain"]
    assert gain == pytest.approx(1, abs=0.01)


def test_four_rounds_equal_two_a_restart_and_two_more(improve, registry):
    improve("leduc", name="whole", rounds=4, seed=5, settings=SHORT)
    improve("leduc", name="halves", rounds=2, seed=5, settings=SHORT)
    improve("leduc", name="halves", rounds=2, settings=SHORT)
    assert_same_arrays(state_of(registry, "whole", 4), state_of(registry, "halves", 4))
    assert curve(registry, "whole", "loss/q_loss") == curve(registry, "halves", "loss/q_loss")
    assert len(curve(registry, "halves", "round")) == 4
    assert open_store().folders("models/whole/records") == ["000003", "000004"]
    kept = {name[:6] for name in open_store().folders("models/whole/checkpoints")}
    champions = History(registry, "whole").champions()[:3]
    assert kept == {f"{number:06}" for number in (3, 4, *champions)}
    assert [value for _, value in curve(registry, "whole", "training/staleness-in-ticks")] == [
        pytest.approx(5 / 6)
    ] * 4
    assert curve(registry, "whole", "training/sample-reuse")[-1][1] == pytest.approx(
        10 * 128 / 2001, rel=0.1
    )

    with pytest.raises(InputError, match=r"joint_layers was \[.*\], now \[32\]"):
        improve("leduc", name="whole", settings=[*SHORT, "learner.net.joint_layers=[32]"])
    with pytest.raises(InputError, match=r'game\.name was "leduc", now "kuhn"'):
        improve("kuhn", name="whole")


def test_version_without_checkpoint_trains_on_and_a_rejection_is_a_completed_run(
    improve, registry, toy, home
):
    improve(toy, rounds=1)
    shutil.rmtree(home / "store/models/toy/checkpoints")
    result = improve(toy, rounds=1, actors=2, settings=["learner.rate=0"])
    assert registry.version("toy", 2).origin.tick == 20
    assert (result["staging"], result["production"]) == (2, 1)
    assert registry.version("toy", 2).tags["verdict"] == "undecided"
    assert task_states()[0] == "Completed"


def test_round_is_void_when_staging_is_moved_and_the_next_starts_from_there(
    improve, registry, toy, monkeypatch
):
    fetched, moved, fetch = [], [], Registry.fetch

    def roll_back_once(label, *_):
        if label == "round 4" and not moved:
            while registry.stages("toy")["staging"] != 3:
                time.sleep(0.02)
            moved.append(registry.client.set_registered_model_alias("toy", "staging", "2"))

    monkeypatch.setattr(progress, "show", roll_back_once)
    monkeypatch.setattr(Registry, "fetch", lambda r, v: fetched.append(v.number) or fetch(r, v))
    result = improve(toy, rounds=5, settings=["judges.closeness.every=100"])
    assert (result["staging"], result["production"]) == (4, 4)
    new_parent, judged, in_cross_table = [2], [4], [4, 1]
    assert fetched == new_parent + judged + in_cross_table
    third, fourth = (registry.version("toy", number).origin for number in (3, 4))
    assert (fourth.parent, fourth.round, fourth.steps) == (2, 3, third.steps)
    assert fourth.records_sha256 != third.records_sha256


def test_a_version_is_registered_and_judged_while_the_next_round_plays(
    improve, registry, toy, monkeypatch
):
    in_play, record_verdict, judged = [], Lineage.record_verdict, threading.Event()

    def noted(lineage, *arguments, **named):
        in_play.append(lineage.round_in_play)
        judged.set()
        return record_verdict(lineage, *arguments, **named)

    def hold_round_2(label, *_):
        assert label != "round 2" or judged.wait(60)

    monkeypatch.setattr(Lineage, "record_verdict", noted)
    monkeypatch.setattr(progress, "show", hold_round_2)
    assert improve(toy, rounds=2)["production"] == 2
    assert in_play == [2, None]


def test_a_rollback_before_a_round_is_registered_voids_the_one_that_played_on_from_it(
    improve, registry, toy, monkeypatch
):
    publish, done = Lineage.publish, []

    def after_a_rollback(lineage, bundle, origin, *others):
        if origin.round == 3 and not done:
            done.append(stage_commands.rollback("toy", 1, "worse in the field"))
        return publish(lineage, bundle, origin, *others)

    monkeypatch.setattr(Lineage, "publish", after_a_rollback)
    assert improve(toy, rounds=4)["staging"] == 3
    third = registry.version("toy", 3).origin
    assert (third.parent, third.round, state_of(registry, "toy", 3)["updates"]) == (1, 2, 20)
    assert open_store().folders("models/toy/records") == ["000001", "000002"]
    assert open_store().folders("models/toy/rolled-back") == ["000002"]


def test_rollback_during_a_run_returns_the_learner_and_drops_the_bad_versions_games(
    improve, registry, toy, monkeypatch
):
    from sparring.flows.generate import generate

    improve(toy, rounds=1)
    generate(toy, dataset="games")
    improve(toy, rounds=2)
    generate(toy, dataset="games")
    done = []

    def roll_back_once(label, *_):
        if label == "round 4" and not done:
            done.append(stage_commands.rollback("toy", 1, "worse in the field"))
            stage_commands.pin("toy", "", on=True)

    monkeypatch.setattr(progress, "show", roll_back_once)
    result = improve(toy, rounds=2)
    assert (result["staging"], result["production"]) == (4, 1)
    fourth = registry.version("toy", 4)
    assert (fourth.origin.parent, fourth.evidence["verdict"]) == (1, "better")
    assert state_of(registry, "toy", 4)["updates"] == 20
    assert open_store().folders("models/toy/records") == ["000002"]
    dataset = Request(toy, settings=["self_play.dataset=games"]).dataset
    assert {shard.played_by for shard in dataset.shards} == {"toy@1", "toy@3"}
    assert {
        shard.played_by for shard in dataset.without_rolled_back(registry, open_store()).shards
    } == {"toy@1"}


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("learner.nan_loss_at=4", r"loss is nan at step 4,800 \(tick 3\)"),
        ("learner.infinite_export=true", "not finite"),
        ("learner.always_die=true", "worker died"),
    ],
)
def test_broken_learner_fails_the_run_and_registers_nothing(
    improve, registry, toy, setting, complaint
):
    with pytest.raises(SparringError, match=complaint):
        improve(toy, rounds=1, settings=[setting])
    assert registry.numbers("toy") == []


@pytest.mark.parametrize("net", ["average", "q"])
def test_finite_weights_with_nan_outputs_are_not_registered(improve, registry, net):
    tick = [*SHORT, "self_play.ticks_per_round=1", f"learner.{net}.updates_per_tick=1"]
    with pytest.raises(Diverged, match=r"Round 1 was not registered\. .* outputs are not finite"):
        improve("kuhn", rounds=1, settings=[*tick, f"learner.{net}.rate=1e30"])
    assert registry.numbers("kuhn") == []


def test_a_version_that_cannot_play_costs_only_its_round(improve, registry, toy):
    improve(toy, name="calm", rounds=2)
    gain = registry.fetch(registry.version("calm", 1)).weights["gain"][0]
    with pytest.raises(Diverged, match=r"Round 2 .* still toy@1\. .* not finite"):
        improve(toy, rounds=2, settings=[f"learner.nan_policy_above={gain + 0.001}"])
    assert registry.numbers("toy") == [1]
    assert registry.stages("toy") == {"staging": 1, "production": 1}
    improve(toy, rounds=1, settings=["learner.nan_policy_above=9"])
    assert_same_arrays(state_of(registry, "toy", 2), state_of(registry, "calm", 2))


def test_a_champion_that_cannot_play_is_replaced(improve, registry, lineage):
    sound = published.bundle(0)
    broken = Bundle(sound.recipe, {name: 1e30 * (1 + each) for name, each in sound.weights.items()})
    origin = Origin(broken.digest, 0, 1, 1, 1, "kuhn", 1, "r", "models/kuhn/checkpoints/1", "c")
    published.win(lineage, lineage.publish(broken, origin))
    published.publish(lineage, 2)
    assert improve("kuhn", rounds=1, settings=SHORT)["production"] == 3
    assert "outputs cannot be played" in registry.version("kuhn", 3).evidence["reason"]


def test_a_bar_is_a_floor_and_everything_says_why_nothing_is_served(improve, registry, toy):
    result = improve(toy, rounds=2, settings=["judges.closeness.bar=-0.0001"])
    assert (result["staging"], result["production"]) == (2, None)
    why = result["why_no_production"]
    assert re.search(r"toy@2, was not promoted: misses the bar of closeness.* bar of -0.0001", why)
    status = read_status("toy")
    assert status["models"]["toy"]["why_no_production"] == why
    assert f"  production  none. {why}" in status_lines(status)
    with pytest.raises(InputError, match=re.escape(why)):
        sparring.load("toy")
    result = improve(toy, rounds=1, settings=["judges.closeness.bar=-0.5"])
    assert (result["production"], result["why_no_production"]) == (3, None)


def test_a_run_that_is_cut_short_and_resumed_has_one_error_rate(improve, registry, toy):
    with pytest.raises(Diverged):
        improve(toy, rounds=9, settings=["learner.nan_loss_at=35"])
    improve(toy, rounds=2)
    improve(toy, rounds=1)
    first, *night, fresh = (version.evidence["risk"] for version in registry.versions("toy"))
    assert (first, len(night), fresh) == (0, 4, 0.05)
    assert sum(night) == pytest.approx(0.05)


def test_killed_actor_costs_no_game_and_adds_none(improve, registry, toy, tmp_path):
    improve(toy, name="calm", rounds=1, actors=2)
    marker = tmp_path / "died"
    improve(toy, name="hit", rounds=1, actors=2, settings=[f"learner.die_once_marker={marker}"])
    calm, hit = (registry.version(name, 1).origin for name in ("calm", "hit"))
    assert marker.exists()
    assert hit.records_sha256 == calm.records_sha256


def test_slow_learner_holds_the_actors_back(improve, toy, monkeypatch):
    arrivals = []
    monkeypatch.setattr(progress, "show", lambda label, *_: arrivals.append((label, time.time())))
    improve(toy, rounds=1, settings=["learner.pause=0.1", "self_play.ticks_per_round=20"])
    ticks = [when for label, when in arrivals if label == "round 1"]
    assert len(ticks) == 20
    assert ticks[-1] - ticks[0] > 1


@pytest.mark.smoke
def test_second_trainer_of_a_model_is_refused(improve, toy):
    with Request(toy).trainer_lock(), pytest.raises(SparringError, match="already being trained"):
        improve(toy, rounds=1)
