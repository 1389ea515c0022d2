import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastapi import HTTPException
from helpers import SMALL_MUZERO, SMALL_TABLE, example, make_game
from serving import serving

import sparring
from sparring.core.errors import InputError
from sparring.serving import sessions
from sparring.serving.server import TOKEN, run_server


@pytest.fixture(scope="module")
def folders(bundle_of, small_othello, tmp_path_factory):
    made = {
        "othello": small_othello,
        "connect4": bundle_of("connect4-alphazero", *SMALL_MUZERO, ticks=0),
        "holdem": bundle_of("holdem-best", *SMALL_TABLE, ticks=0),
        "dice": bundle_of(example("liars_dice.py:LiarsDice"), ticks=0),
        "lanes": bundle_of("lanes", ticks=0),
        "mtsp": bundle_of("mtsp", ticks=0),
    }
    root = tmp_path_factory.mktemp("agents")
    return {name: shutil.copytree(folder, root / name) for name, folder in made.items()}


@pytest.fixture(scope="module")
def client(folders, tmp_path_factory):
    with serving(*folders.values(), SPARRING_HOME=str(tmp_path_factory.mktemp("home"))) as client:
        yield client


def post(client, path, **body):
    answer = client.post(path, json=body)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_requests_that_come_together_are_batched_and_a_bad_one_fails_alone(client, folders):
    positions = [f"{a}{b}" for a in range(1, 9) for b in range(1, 8)]
    with ThreadPoolExecutor(32) as clients:
        answers = list(
            clients.map(
                lambda p: client.post("/agents/connect4/act", json={"position": p}), positions
            )
        )
    agent = sparring.load(folders["connect4"])
    for position, answer in zip(positions, answers, strict=True):
        if position[0] == "8":
            assert answer.status_code == 422 and '"8" is not a move' in answer.json()["error"]
        else:
            assert answer.json()["policy"] == pytest.approx(agent.policy(position))
            assert answer.json()["action"] == agent.act(position)
    metrics = dict(
        re.findall(r"^sparring_batch_size_(sum|count) (.+)", client.get("/metrics").text, re.M)
    )
    assert float(metrics["count"]) < float(metrics["sum"])


def test_observations_memory_and_routes(client, folders):
    dice = make_game(example("liars_dice.py:LiarsDice")).example()
    seen = {"observation": [float(x) for x in dice.observe(0)], "legal": list(dice.legal())}
    answer = post(client, "/agents/dice/act", **seen)
    assert answer["action"] in seen["legal"] and sum(answer["policy"].values()) == pytest.approx(1)

    state = make_game("lanes").init(np.arange(1))
    seen = {"observation": state.observations[0, 1].tolist(), "legal": state.legal[0, 1].tolist()}
    assert "open a session" in client.post("/agents/lanes/act", json=seen).json()["error"]
    key = post(client, "/agents/lanes/sessions", seat=1)["session"]
    assert len(post(client, "/agents/lanes/act", **seen, session=key)["action"]) == 3
    assert client.post("/agents/dice/act", json=seen | {"session": key}).status_code == 422
    client.delete(f"/sessions/{key}")
    assert client.post("/agents/lanes/act", json=seen | {"session": key}).status_code == 404

    points = [[0, 0], [1, 2], [3, 1], [2, 2], [5, 0]]
    routes = post(client, "/agents/mtsp/solve", instance=points, agents=2)["routes"]
    assert routes == sparring.load(folders["mtsp"]).solve(points, 2).routes


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("nobody/act", {"position": ""}, 404),
        ("othello/act", {}, 422),
        ("othello/act", {"position": 5}, 422),
        ("othello/act", {"position": "\ud800"}, 422),
        ("othello/act", {"position": "", "levle": 1}, 422),
        ("othello/act", {"position": "", "level": 1}, 422),
        ("othello/act", {"observation": [0]}, 422),
        ("othello/act", {"position": "x" * (1 << 20)}, 413),
        ("othello/solve", {"instance": [[0, 0], [1, 1]], "agents": 1}, 422),
        ("othello/games", {"seat": 2}, 422),
        ("dice/act", {"observation": [[1], 2]}, 422),
        ("lanes/games", {}, 422),
        ("mtsp/act", {"position": ""}, 422),
        ("mtsp/sessions", {"seat": 9}, 422),
        ("mtsp/solve", {"instance": __file__, "agents": 1}, 422),
        ("mtsp/solve", {"instance": [[0, 0], [1, 1]], "agents": 1, "polish": 1e9}, 422),
    ],
    ids=lambda each: str(each)[:30].encode(errors="replace").decode(),
)
def test_bad_requests_are_refused(client, path, body, status):
    headers = {"Content-Type": "application/json"}
    answer = client.post(f"/agents/{path}", content=json.dumps(body), headers=headers)
    assert answer.status_code == status, answer.text


def test_a_player_is_sent_no_hidden_card_or_move(client):
    for _ in range(10):
        view = post(client, "/agents/holdem/games", seat=1)
        while view["result"] is None:
            assert view["table"]["players"][0]["hole"] == [None, None]
            assert (
                len(view["table"]["board"])
                == {"preflop": 0, "flop": 3, "turn": 4, "river": 5}[view["table"]["street"]]
            )
            view = post(client, f"/games/{view['game']}/moves", move="c")
        assert all(view["table"]["players"][0]["hole"]) == (view["table"]["street"] == "showdown")
    assert post(client, "/agents/dice/games", seat=1)["log"] == ["bot 0 has moved."]


def test_other_sites_are_refused_and_any_other_address_needs_the_token(client, monkeypatch):
    assert client.get("/agents", headers={"Host": "example.test"}).status_code == 403
    assert client.get("/agents", headers={"Origin": "http://example.test"}).status_code == 403
    with pytest.raises(InputError, match=TOKEN):
        run_server(["kuhn:uniform"], "0.0.0.0", 0, None, [])
    token = "sixteen-letters-"
    with serving("kuhn:uniform", **{TOKEN: token}) as guarded:
        assert [guarded.get(path).status_code for path in ("/health", "/", "/metrics")] == [
            200,
            401,
            401,
        ]
        assert guarded.get("/agents", auth=("", "wrong")).status_code == 401
        assert guarded.get("/agents", auth=("anyone", token)).status_code == 200
        assert (
            guarded.get("/agents", headers={"Authorization": f"Bearer {token}"}).status_code == 200
        )


def test_sessions_are_bounded_and_idle_ones_make_room(monkeypatch):
    monkeypatch.setattr(sessions, "MOST_SESSIONS", 2)
    held = sessions.Sessions()
    first, _ = held.add("a"), held.add("b")
    with pytest.raises(HTTPException, match="429"):
        held.add("c")
    assert held.get(first) == "a"
    monkeypatch.setattr(sessions, "IDLE_SECONDS", -1)
    held.add("c")
    with pytest.raises(HTTPException, match="404"):
        held.get(first)


def test_the_page_is_played_by_keyboard_and_on_a_phone_and_fetches_nothing_else(client):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    address, outside, errors = str(client.base_url), [], []
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=browser, args=["--disable-gpu"])
        page = chromium.new_page(viewport={"width": 360, "height": 700}, has_touch=True)
        page.route(
            lambda url: not url.startswith(address),
            lambda route: (outside.append(route), route.abort()),
        )
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        status, expect = page.locator("#status"), playwright.expect
        for agent in ("othello", "connect4", "holdem", "dice"):
            if agent != "othello":
                page.select_option("#agent", agent)
            expect(page.locator("#opponent")).to_contain_text(agent, timeout=60_000)
            page.check("#hints")
            expect(page.locator("main")).to_contain_text("%")
            page.uncheck("#hints")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            page.locator("[data-move]:enabled").last.tap()
            expect(status).not_to_contain_text("Thinking")
            while "Your move" in status.inner_text():
                page.keyboard.press("ArrowRight")
                page.keyboard.press("Enter")
                expect(status).not_to_contain_text("Thinking")
            expect(page.locator("#tally")).to_contain_text("after game 1")
        page.goto(f"{address}/docs")
        expect(page.get_by_text("/agents/{model}/act")).to_be_visible()
    assert not outside and not errors
