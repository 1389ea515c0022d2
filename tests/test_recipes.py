import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.core.errors import InputError
from sparring.core.settings import parse_duration
from sparring.core.text import decode
from sparring.infra.workers.placement import Demand, Machine, plan
from sparring.recipes.files import built_in, load_recipe
from sparring.recipes.recipe import Recipe
from sparring.recipes.writing import annotated_toml
from sparring.runs.request import Request


@pytest.mark.parametrize("name", built_in())
def test_recipe_reads_back_from_its_stored_and_its_printed_form(name):
    recipe = load_recipe(name)
    assert Recipe.from_table(recipe.to_table()) == recipe
    assert Recipe.from_table(tomllib.loads(annotated_toml(load_recipe(name)))) == recipe


def test_cluster_recipe_is_the_published_example():
    found = {name: value for name, value, _ in load_recipe("holdem-cluster").walk()}
    published = {
        "self_play.actors": 16,
        "self_play.steps_per_tick": 2048,
        "learner.anticipatory": 0.1,
        "learner.net.recurrent_units": 64,
        "learner.net.card_layers": (128, 128, 128),
        "learner.q.buffer": 600_000,
        "learner.q.batch": 1024,
        "learner.q.rate": 0.1,
        "learner.q.updates_per_tick": 1,
        "learner.average.buffer": 32_000_000,
        "learner.average.rate": 0.01,
        "judges.lbr.games": 30_000,
        "limit.rounds": 0,
        "limit.budget": "",
    }
    assert {name: found[name] for name in published} == published
    assert found["judges.lbr.every"] * found["self_play.ticks_per_round"] == 25_000


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("learner.q.bufer=5", "Did you mean learner.q.buffer"),
        ("selfplay.lag=1", "Did you mean self_play"),
        ("judges.lbr.gmes=1", "Did you mean judges.lbr.games"),
        ("judges.lbrr.games=1", "Did you mean lbr"),
        ("learner.q.buffer=1.5", "whole number"),
        ("learner.q.buffer=1e12", "at most 200,000,000"),
        ("learner.q.rate=nan", "must be a number"),
        ("learner.q.rate=fast", "must be a number"),
        ("learner.q.rate=true", "must be a number, not True"),
        ('learner.q.buffer="5"', "must be a number, not '5'"),
        ("game.stacks=[100.5,100]", "game.stacks must be a whole number, not 100.5"),
        ("judges.lbr.bets=[true]", "judges.lbr.bets must be a number"),
        ("judges.lbr.gate=1", "must be true or false"),
        ("seed=-1", "seed must be at least 0"),
        ("learner.q.optimizer=adma", "Did you mean adam"),
        ("learner.q=3", "must be a table"),
        ("game.bets=B_55", "Did you mean B_5"),
        ("learner.temperature.prior=[1]", "prior needs 4 weights"),
        ("game.stacks=[100,100]", "above the big blind"),
        ("judges.exploitability.every=1", "LBR gives a lower bound"),
        ("judges.always-fold.gate=true", "must be of one kind"),
        ("limit.budget=soon", "not a duration"),
        ("learner.name=os:system", "not a class"),
        ("learner.name=pathlib:Path", "not a subclass"),
        ("format=2", "format 2"),
        ("learner.q.rate", "key=value"),
    ],
)
def test_bad_setting_is_named(setting, complaint):
    with pytest.raises(InputError, match=complaint):
        load_recipe("holdem", [setting])


def test_6e5_is_a_buffer_size():
    assert load_recipe("leduc", ["learner.q.buffer=6e5"]).learner.settings.q.buffer == 600_000


@given(
    st.sampled_from([name for name, _, _ in load_recipe("holdem").walk()]),
    st.sampled_from(
        ["0", "-1", "1e400", "[]", "[[1]]", "{}", "true", '""', "x", "2026-01-01", "9" * 400]
    ),
)
def test_any_value_is_accepted_or_refused_clearly(name, value):
    try:
        recipe = load_recipe("holdem", [f"{name}={value}"])
    except InputError as error:
        assert str(error)
    else:
        assert Recipe.from_table(recipe.to_table()) == recipe


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_file_reads_as_editors_save_it_and_extends_from_its_own_folder(tmp_path, encoding):
    (tmp_path / "base.toml").write_text('extends = "kuhn"\nseed = 3')
    text = 'extends = "base.toml"\r\ndescription = "café"\r\n[learner.q]\r\nbatch = 7\r\n'
    (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
    expected = load_recipe("kuhn", ["seed=3", "description=café", "learner.q.batch=7"])
    assert load_recipe(str(tmp_path / "mine.toml")) == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", r"needs a \[game\]"),
        ("\0", "it is not text"),
        ("[game", "not valid TOML"),
        ('extends = "r.toml"', "extends itself"),
    ],
)
def test_bad_file_is_named(tmp_path, text, complaint):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        load_recipe(str(tmp_path / "r.toml"))


def test_durations():
    assert [parse_duration(text) for text in ("90s", "15m", "1.5h", "1h30m")] == [
        90,
        900,
        5400,
        5400,
    ]
    for text in ("15", "0s", "-1m", "m"):
        with pytest.raises(InputError):
            parse_duration(text)


@given(*(st.integers(*ends) for ends in ((0, 64), (1, 4), (2, 64), (0, 5), (1, 2))))
def test_workers_always_fit_the_cluster_or_are_refused_with_both_numbers(
    asked, learners, cores, gpus, nodes
):
    demand = Demand(asked, learners, learning_share=0.5)
    if asked > 2 * cores:
        with pytest.raises(InputError, match=f"{asked} actors.* there are {cores}"):
            plan(demand, Machine(cores, gpus, nodes))
        return
    found = plan(demand, Machine(cores, gpus, nodes))
    for resource, have in (("num_cpus", cores), ("num_gpus", gpus)):
        actor, learner = found.actor.get(resource, 0), found.learner.get(resource, 0)
        judges = found.judges * (resource == "num_gpus")
        assert (found.actors + judges) * actor + learners * learner <= have + 1e-9
    assert ("num_gpus" in found.learner) == (gpus > 0)
    if 1 < learners <= gpus:
        assert found.learner["num_gpus"] == 1


def test_asking_for_a_gpu_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(InputError, match="no GPU on this machine"):
        Request("kuhn", settings=["compute.device=cuda"])


@given(st.text(st.characters(codec="cp1252", exclude_characters="\0"), min_size=1))
def test_text_comes_back_as_it_was_saved(text):
    # Windows-1252 has no mark, and is told from UTF-8 by a letter such as this.
    text = f"é {text}"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        assert decode(text.encode(encoding)) == text
