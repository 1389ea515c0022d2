import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL, SMALL_MUZERO, example, run_command

import sparring
from sparring.core.errors import InputError, SparringError
from sparring.core.own_files import module_of
from sparring.runs.export import export

GAME = """
from pathlib import Path

import sparring
from nim_helper import takes

STONES = int((Path(__file__).parent / "stones.txt").read_text())


class Nim(sparring.TurnGame):
    actions = 2

    def reset(self, rng):
        self.left, self.player = STONES, 0

    def to_move(self):
        return self.player if self.left else None

    def legal(self):
        return takes(self.left)

    def observe(self, player):
        return [self.left / STONES, self.left % 3]

    def play(self, action):
        self.left -= action + 1
        self.player = 1 - self.player

    def scores(self):
        return [0, 0] if self.left else [2 * self.player - 1, 1 - 2 * self.player]
"""


def run(*arguments, cwd=None):
    command = [sys.executable, "-m", "sparring", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def test_an_export_works_with_its_source_gone_and_runs_its_code_only_if_trusted(
    bundle_of, tmp_path
):
    (source := tmp_path / "source").mkdir()
    (source / "nim.py").write_text(GAME)
    (source / "nim_helper.py").write_text("takes = lambda left: range(min(left, 2))")
    (source / "stones.txt").write_text("7")
    bundle = bundle_of(f"{source}/nim.py:Nim", "learner.name=ppo")
    expected = sparring.load(bundle).policy("[1, 1]")
    with pytest.raises(InputError, match=r"stones\.txt.*--include"):
        export(str(bundle), tmp_path / "bot", False, None, [])
    export(str(bundle), tmp_path / "bot", False, None, [str(source / "stones.txt")])
    shutil.rmtree(source)
    moved = shutil.move(tmp_path / "bot", tmp_path / "moved")
    assert not [
        f for f in moved.rglob("*") if f.is_file() and os.fsencode(source) in f.read_bytes()
    ]
    with pytest.raises(InputError, match=r"carries Python code, nim\.py"):
        sparring.load(moved)
    assert (
        json.loads(run_command("ask", moved, "[1, 1]", "--trust", "--json"))["policy"] == expected
    )
    (moved / "code" / "nim_helper.py").write_text("raise SystemExit")
    with pytest.raises(SparringError, match=r"nim_helper\.py does not match its hash"):
        sparring.load(moved, trust=True)


def test_games_in_one_process_each_have_the_modules_and_data_beside_them(tmp_path):
    games = []
    for most, stones in ((1, 5), (2, 9)):
        (folder := tmp_path / str(most)).mkdir()
        (folder / "nim.py").write_text(GAME)
        (folder / "nim_helper.py").write_text(f"takes = lambda left: range(min(left, {most}))")
        (folder / "stones.txt").write_text(str(stones))
        games.append(module_of(str(folder / "nim.py")).Nim())
    for game in games:
        game.reset(None)
    assert [(len(game.legal()), game.left) for game in games] == [(1, 5), (2, 9)]


def test_an_untrusted_export_runs_neither_a_file_of_its_own_by_whole_path_nor_an_engine(
    bundle_of, tmp_path
):
    folder, marker = bundle_of("tictactoe", *SMALL_MUZERO, ticks=0), tmp_path / "ran"
    manifest = json.loads((folder / "bundle.json").read_text())
    manifest["recipe"]["judges"] = {"x": {"kind": "match", "opponent": f"gtp:touch {marker}"}}
    (folder / "bundle.json").write_text(json.dumps(manifest))
    assert "no judge" in run("evaluate", folder).stderr
    (folder / "game.py").write_text(f"open({str(marker)!r}, 'w')")
    manifest["recipe"]["game"] = {"name": f"{folder}/game.py:Game"}
    (folder / "bundle.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="carries Python code"):
        sparring.load(folder)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("source", "settings", "inputs"),
    [
        ("othello", [*SMALL_MUZERO, "learner.test_search.endgame=0"], "observation legal"),
        (
            "gomoku",
            [*SMALL_MUZERO, "game.size=5", "learner.test_search.simulations=0"],
            "observation legal",
        ),
        (
            "connect4",
            [
                *SMALL_MUZERO,
                "learner.test_search.simulations=0",
                "learner.net.representation_blocks=1",
            ],
            "observation legal",
        ),
        (
            example("kalah.py:Kalah"),
            [*SMALL_MUZERO, "learner.test_search.simulations=0"],
            "observation legal",
        ),
        ("gymnasium:CartPole-v1", [], "observation legal"),
        ("cartpole-dqn", ["learner.replay.warm_up=100"], "observation legal"),
        ("pendulum-sac", [], "observation"),
        ("lanes", [], "observation legal memory"),
        ("kuhn3", [], "observation legal seat"),
    ],
)
def test_a_graph_agrees_with_sparring_at_any_batch_size(
    bundle_of, tmp_path, source, settings, inputs
):
    onnxruntime = pytest.importorskip("onnxruntime")
    bundle = bundle_of(source, *settings)
    export(str(bundle), tmp_path, True, None, [])
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert [each.name for each in session.get_inputs()] == inputs.split()
    assert (
        os.fsencode(Path(sparring.__file__).parent) not in (tmp_path / "policy.onnx").read_bytes()
    )
    vectors = json.loads((tmp_path / "test-vectors.json").read_text())
    given, wanted = (
        {
            name: np.array(each["data"], each["type"]).reshape(each["dims"])
            for name, each in vectors[end].items()
        }
        for end in ("inputs", "outputs")
    )
    for rows in (slice(1), slice(None)):
        found = session.run(list(wanted), {name: each[rows] for name, each in given.items()})
        for got, expected in zip(found, wanted.values(), strict=True):
            np.testing.assert_allclose(got, expected[rows], atol=1e-4, rtol=1e-4)
    card = (tmp_path / "README.md").read_text()
    assert all(f"| {name} |" in card for name in inputs.split())
    assert ("What search adds" in card) == (source == "othello")
    if "Kalah" in source:
        observation, legal = given["observation"][0], np.flatnonzero(given["legal"][0])
        position = {"observation": observation.tolist(), "legal": legal.tolist(), "seat": 1}
        policy = sparring.load(tmp_path, trust=True).policy(json.dumps(position))
        assert list(policy.values()) == pytest.approx(wanted["probabilities"][0, legal], abs=1e-4)
    export(str(bundle), tmp_path, False, None, [])
    assert not (tmp_path / "policy.onnx").exists(), "the last export's graph would be stale"


@pytest.mark.parametrize(
    ("source", "settings", "reason"),
    [
        ("kuhn", SMALL, "poker agent"),
        ("mtsp", [], "routing agent"),
        ("tictactoe", ["learner.net.history=1"], "earlier positions"),
    ],
)
def test_what_has_no_graph_is_refused_with_the_reason(
    bundle_of, tmp_path, source, settings, reason
):
    with pytest.raises(InputError, match=reason):
        export(str(bundle_of(source, *settings, ticks=0)), tmp_path / "bot", True, None, [])
    assert not (tmp_path / "bot").exists()


@pytest.mark.parametrize("route", ["module", "link", "level"])
def test_there_is_no_other_way_to_carried_code(bundle_of, tmp_path, monkeypatch, route):
    folder, marker = bundle_of("tictactoe", *SMALL_MUZERO, ticks=0), tmp_path / "ran"
    monkeypatch.syspath_prepend(folder.parent)
    (folder / "linked").symlink_to(tmp_path)
    for place in (folder, tmp_path):
        (place / "m.py").write_text(f"open({str(marker)!r}, 'w')")
    manifest = json.loads((folder / "bundle.json").read_text())
    if route == "level":
        level = dict.fromkeys(["noise", "elo", "low", "high", "score"], 0)
        level["settings"] = [f"judges.x.kind={folder}/m.py:J"]
        levels = {"format": 1, "games": 1, "levels": [level]}
        note = {"format": 2, "source": "", "version": 1, "level": 1, "levels": levels}
        (folder / "export.json").write_text(json.dumps(note))
    else:
        manifest["recipe"]["game"] = {
            "name": "bot.m:G" if route == "module" else f"{folder}/linked/m.py:G"
        }
    (folder / "bundle.json").write_text(json.dumps(manifest))
    with pytest.raises(SparringError, match=r"carries Python code|damaged"):
        sparring.load(folder)
    assert not marker.exists()
