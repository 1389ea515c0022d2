"""The service's routes."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST

from sparring.core.errors import InputError, SparringError
from sparring.core.notation import Notation, Playable, draw_action
from sparring.core.text import printable
from sparring.games.adapters.faults import Fault
from sparring.infra import progress
from sparring.registry.agent import solve_with
from sparring.registry.follower import Loaded
from sparring.serving.bodies import Act, Action, Begin, Move, Opened, Solve
from sparring.serving.metrics import Metrics
from sparring.serving.served import Served
from sparring.serving.sessions import HostedGame, Seat, Sessions

_PAGE = Path(__file__).parent / "page"
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


def make_app(agents: Mapping[str, Served], metrics: Metrics) -> FastAPI:
    app = FastAPIOffline(title="Sparring", version=version("sparring"), redoc_url=None)
    seats, games = Sessions[tuple[Served, Seat]](), Sessions[tuple[Served, HostedGame]]()
    rng = np.random.default_rng()

    def find(model: str) -> Served:
        if model not in agents:
            raise HTTPException(
                404, f"There is no such agent. These are served: {', '.join(agents)}."
            )
        return agents[model]

    @app.post("/agents/{model}/act", response_model=Action)
    async def act(model: str, body: Act) -> Response:
        """One move. Without a session, the version may change from one request to the next."""
        served = find(model)
        if (body.position is None) == (body.observation is None):
            raise InputError("Give either position or observation.")
        owner, seat = seats.get(body.session) if body.session else (served, None)
        if seat and (owner is not served or body.level is not None or body.seat is not None):
            raise InputError("A session has its own agent, seat and level.")
        loaded = seat.loaded if seat else served.at(body.level)
        if not seat and body.position is None and len(loaded.game.spec.heads) != 1:
            # Such an action is drawn as a whole, and not from a list of its probabilities.
            _require_no_memory(loaded)
            seat = Seat(loaded, body.seat or 0)
        if seat and (episode := seat.episode):
            if body.observation is None:
                raise InputError(f"A session of {loaded.game.name} takes observation.")
            action, policy = await served.run(lambda: episode.step(body.observation, body.legal))
        else:
            policy = await served.ask(loaded, _position(loaded, body))
            action = draw_action(policy, loaded.policy.greedy, rng)
            action = action if isinstance(loaded.game, Notation) else json.loads(action)
        return JSONResponse({"action": action, "policy": policy} | _stamp(loaded))

    @app.post("/agents/{model}/sessions", response_model=Opened)
    async def open_session(model: str, body: Begin = Begin()) -> Any:  # noqa: B008
        """The agent's seat in a game that you run. It keeps its version to the end."""
        served = find(model)
        seat = Seat(served.at(body.level), body.seat)
        return {"session": seats.add((served, seat))} | _stamp(seat.loaded)

    @app.delete("/sessions/{key}", status_code=204)
    async def close_session(key: str) -> None:
        """Ends a session, or a game."""
        seats.drop(key)
        games.drop(key)

    @app.post("/agents/{model}/solve")
    async def solve(model: str, body: Solve) -> dict[str, Any]:
        """Routes, from a routing agent."""
        served = find(model)
        loaded = served.at(None)
        solution = await served.run(lambda: solve_with(loaded, 0, **vars(body)))
        return solution.to_dict() | _stamp(loaded)

    @app.post("/agents/{model}/games")
    async def begin_game(model: str, body: Begin = Begin()) -> dict[str, Any]:  # noqa: B008
        """A game that is run here, with you in `seat` and the agent in the others."""
        served = find(model)
        loaded = served.at(body.level)
        game = await served.run(lambda: HostedGame(loaded, body.seat))
        view = await served.run(game.view)
        key = games.add((served, game)) if view["result"] is None else None
        return {"game": key} | view | _stamp(loaded)

    @app.post("/games/{key}/moves")
    async def move(key: str, body: Move) -> dict[str, Any]:
        """Your move. The answer shows the game once it is your turn again, or over."""
        served, game = games.get(key)
        view = await served.run(lambda: game.play(body.move))
        if view["result"] is not None:
            games.drop(key)
        return {"game": key} | view | _stamp(game.loaded)

    @app.get("/games/{key}/hint")
    async def hint(key: str) -> dict[str, Any]:
        """What the agent would do in your place."""
        served, game = games.get(key)
        return {"policy": await served.run(game.hint)} | _stamp(game.loaded)

    @app.get("/agents")
    async def list_agents() -> dict[str, Any]:
        return {name: _about(served) for name, served in agents.items()}

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """It is well while it can play, whether or not it can follow the registry."""
        return {"status": "ok", "following": not any(each.trouble for each in agents.values())}

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(
            metrics.text(agents, len(seats) + len(games)), media_type=CONTENT_TYPE_LATEST
        )

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _POLICY})

    app.mount("/page", StaticFiles(directory=_PAGE))
    for kind in (SparringError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refusal)
    return app


def _position(loaded: Loaded, body: Act) -> str:
    game = loaded.game
    if isinstance(game, Notation):
        if body.position is None and game.spec.seats > 1:
            raise InputError(f"An agent of {game.name} is asked about a position.")
        return json.dumps(body.observation) if body.position is None else body.position
    _require_no_memory(loaded)
    if body.position is not None:
        return body.position
    return json.dumps(
        {"observation": body.observation, "legal": body.legal, "seat": body.seat or 0}
    )


def _require_no_memory(loaded: Loaded) -> None:
    if loaded.policy.memory_size or getattr(loaded.game.settings, "frames", 1) > 1:
        raise InputError("This agent has a memory, so open a session for each game.")


def _stamp(loaded: Loaded) -> dict[str, Any]:
    return {"version": loaded.player.version, "level": loaded.player.level}


def _about(served: Served) -> dict[str, Any]:
    loaded = served.at(None)
    game = loaded.game
    return _stamp(loaded) | {
        "game": game.name,
        "seats": game.spec.seats,
        "levels": served.levels,
        "playable": isinstance(game, Playable) and game.takes_turns,
    }


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, Fault):
        # It names the seed and every move, which a player must not learn.
        progress.say(str(error))
        return JSONResponse({"error": "The game has failed. The service's output says why."}, 500)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        return JSONResponse({"error": printable(f"{place}: {first['msg']}.")}, 422)
    return JSONResponse({"error": printable(error)}, 422 if isinstance(error, InputError) else 500)
