import threading
from concurrent.futures import ThreadPoolExecutor

import published
import pytest
from helpers import wait_until
from serving import serving

import sparring
from sparring.bundles.levels import Level, Levels
from sparring.core.errors import InputError
from sparring.registry import stage_commands
from sparring.registry.players import find_player, keep_levels
from sparring.runs.export import export

LEVELS = Levels([Level(noise, [], 0, 0, 0, None) for noise in (1.0, 0.5, 0.0)], 10)


def promoted(lineage, number):
    published.win(lineage, published.publish(lineage, number))


def test_easier_levels_stay_with_their_version_and_any_alias_names_one(lineage, registry, tmp_path):
    promoted(lineage, 1)
    keep_levels("kuhn", find_player("kuhn"), LEVELS)
    easy, full = (sparring.load("kuhn", level=level) for level in (2, 3))
    promoted(lineage, 2)
    assert (easy.refresh(), full.refresh(), easy.version, full.version) == (False, True, 1, 2)
    assert sparring.load("kuhn", level=1).policy(":K") == pytest.approx({"c": 0.5, "r": 0.5})
    with pytest.raises(InputError, match="no levels yet"):
        sparring.load("kuhn@2", level=1)

    registry.client.set_registered_model_alias("kuhn", "Season_1", "1")
    assert (agent := sparring.load("kuhn@Season_1")).version == 1
    registry.client.set_registered_model_alias("kuhn", "Season_1", "2")
    assert agent.refresh() and agent.version == 2
    with pytest.raises(InputError, match="Did you mean production"):
        sparring.load("kuhn@prodution")

    export("kuhn", tmp_path / "bot", False, None, [])
    assert "better than v1" in (tmp_path / "bot" / "README.md").read_text()


def test_the_service_follows_its_stage_but_not_in_mid_game_and_outlives_the_registry(lineage, home):
    promoted(lineage, 1)
    with serving("kuhn") as client, ThreadPoolExecutor(4) as clients:

        def version(**more):
            return client.post("/agents/kuhn/act", json={"position": ":K", **more}).json()[
                "version"
            ]

        def keep_asking():
            while not done.wait(0.01):
                version()

        done = threading.Event()
        asking = [clients.submit(keep_asking) for _ in range(4)]
        try:
            session = client.post("/agents/kuhn/sessions", json={}).json()["session"]
            promoted(lineage, 2)
            wait_until(lambda: version() == 2, 20)
            assert version(session=session) == 1
            stage_commands.rollback("kuhn", 1, "")
            wait_until(lambda: version() == 1, 20)
            keep_levels("kuhn", find_player("kuhn"), LEVELS)
            wait_until(lambda: client.get("/agents").json()["kuhn"]["levels"] == 3, 20)
            assert version(level=2) == 1

            for file in home.glob("mlflow.db*"):
                file.write_bytes(b"not a database" * 1000)
            wait_until(lambda: not client.get("/health").json()["following"], 30)
            assert version() == 1
        finally:
            done.set()
        for each in asking:
            each.result()


def test_a_rollback_takes_the_easier_levels_off_the_bad_version(lineage):
    for number in (1, 2):
        promoted(lineage, number)
    keep_levels("kuhn", find_player("kuhn"), LEVELS)
    easy = sparring.load("kuhn", level=2)
    stage_commands.rollback("kuhn", 1, "")
    assert easy.refresh() and easy.version == 1
