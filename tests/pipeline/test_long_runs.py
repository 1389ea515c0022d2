import pytest
from helpers import SMALL_MUZERO

import sparring
from sparring.cli.status import read_status, status_lines
from sparring.core.errors import InputError
from sparring.registry import stage_commands
from sparring.registry.models import RUN_TAG

BRIEF = [
    *SMALL_MUZERO,
    "self_play.actors=1",
    "self_play.steps_per_tick=500",
    "self_play.ticks_per_round=2",
]
# With no learning, no version after the first is better.
LEVEL = ["learner.rate=0", "plateau.tests=2", "plateau.growth=0"]


def widths(registry, model):
    return [
        registry.fetch(each).recipe.learner.settings.net.width for each in registry.versions(model)
    ]


def test_a_model_grows_by_its_phases_and_by_a_new_recipe_and_a_rollback_goes_back(
    improve, registry
):
    judges = [
        "judges.ladder.opponents=['random', 'expert']",
        "judges.ladder.games=32",
        "judges.ladder.share=1",
    ]
    judges += [f"judges.{name}.games=8" for name in ("champion", "vs-expert", "vs-random")]
    phase = ["phases.wide.from_steps=1000", "phases.wide.learner.net.width=24"]
    settings = [*BRIEF, *judges, *phase]
    improve("connect4", rounds=3, settings=settings)
    assert widths(registry, "connect4") == [16, 16, 24]
    improve("connect4", rounds=1, settings=[*settings, "phases.wide.learner.net.width=32"])
    assert widths(registry, "connect4")[3:] == [32]
    with pytest.raises(InputError, match="width was 32, now 24"):
        improve("connect4", rounds=1, settings=settings)
    stage_commands.rollback("connect4", 1, "")
    improve("connect4", rounds=1, settings=settings)
    assert widths(registry, "connect4")[4:] == [16]
    assert sparring.load("connect4@4").act("4453") in "1234567"

    seconds = [each.origin.seconds for each in registry.versions("connect4")]
    assert seconds[:4] == sorted(seconds[:4]) and seconds[3] > seconds[0]
    run = registry.model("connect4").tags[RUN_TAG]
    assert registry.client.get_metric_history(run, "Strength by minute/ladder")


def test_a_stuck_model_tries_its_next_phase_and_then_says_so(improve, registry, toy):
    settings = [*LEVEL, "phases.slow.learner.pause=0.001"]
    result = improve(toy, rounds=9, settings=settings)
    phases = [each.origin.phase for each in registry.versions("toy")]
    assert phases == sorted(phases) and phases[:3] == [""] * 3 and phases[-3:] == ["slow"] * 3
    assert "Progress has stopped" in result["stuck"] and "larger net" in result["stuck"]
    assert any("stuck" in line for line in status_lines(read_status("toy")))
    assert improve(toy, rounds=1, settings=[*settings, "learner.rate=0.02"])["stuck"] is None


def test_tests_that_were_rolled_back_do_not_make_a_model_stuck(improve, registry, toy):
    settings = [*LEVEL, "plateau.tests=3"]
    assert improve(toy, rounds=4, settings=settings)["stuck"]
    stage_commands.rollback("toy", 1, "")
    assert not any("stuck" in line for line in status_lines(read_status("toy")))
    longer = [*settings, "self_play.ticks_per_round=40"]
    assert improve(toy, rounds=1, settings=longer)["stuck"] is None
    *_, undone, newest = registry.versions("toy")
    assert newest.origin.steps > undone.origin.steps


def test_a_scheduled_run_stops_when_stuck_unless_told_to_go_on(improve, registry, toy, monkeypatch):
    from sparring.runs import training, unattended

    scheduled = lambda: unattended.this_run().model_copy(update={"auto_scheduled": True})  # noqa: E731
    monkeypatch.setattr(training, "this_run", scheduled)
    assert improve(toy, rounds=20, settings=LEVEL)["rounds"] == 4
    with pytest.raises(unattended.NothingToGain, match=r"plateau\.go_on"):
        improve(toy, rounds=2, settings=LEVEL)
    assert improve(toy, rounds=2, settings=[*LEVEL, "plateau.go_on=true"])["rounds"] == 2
