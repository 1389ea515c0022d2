"""`evaluate` and `compare`. They change nothing, so they need no Prefect server and no lock."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparring.bundles.player import Player
from sparring.bundles.playthroughs import plays_otherwise, record_playthroughs
from sparring.core.arrays import Array, distinct_rows
from sparring.core.devices import pick_device
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.matches import estimators_of
from sparring.core.plugins import JUDGES
from sparring.core.seeds import derive_seed
from sparring.core.settings import suggest
from sparring.infra import progress
from sparring.infra.defaults import ray_address
from sparring.infra.services.ray_cluster import local_cores
from sparring.infra.workers.placement import device_of, no_gpu, require_cores
from sparring.judges.elo import lead_of
from sparring.judges.gate import MIN_SAMPLES
from sparring.judges.sampling import Chunk, Duel, EvaluationJob, JobRunner, Sampler, plan_chunks
from sparring.judges.scores import score_of
from sparring.recipes.recipe import Part, Recipe, read_judge
from sparring.recipes.sections import Judging
from sparring.registry.players import find_player, find_players

# Each game of a contest is kept, to be told from the others.
MAX_CONTEST_GAMES = 1_000_000
# So little work is done before Ray would have started.
_FEW_CHUNKS = 4


def evaluate(
    agent: str,
    judges: Sequence[str] = (),
    games: int | None = None,
    actors: int | None = None,
    seed: int = 0,
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """By default with every judge of the agent's recipe, and the recipe's number of games."""
    player = find_player(agent).with_settings(settings)
    recipe, slow = player.recipe, player.slow_games
    jobs = {}
    for name in judges or [name for name in recipe.judges if not recipe.against_champion(name)]:
        judging, part = judge_named(recipe, name)
        try:
            judge = recipe.make_judge(part)
        except InputError as error:
            # A file that a judge read where the model was trained need not be here.
            if judges or settings:
                raise
            progress.say(f"The judge {name} is left out. {error}")
            continue
        count = games or min(judging.games, slow or judging.games)
        chunks = plan_chunks(judge, count, derive_seed(seed, "evaluate", name), bool(slow))
        jobs[name] = judge, EvaluationJob(recipe, part, player), chunks
    if not jobs:
        raise InputError(f"The recipe of {player.label} has no judge that scores it alone.")
    scores = {}
    work = sum(len(chunks) for _, _, chunks in jobs.values())
    with job_runner(actors, work, device_for(player)) as runner:
        started = time.monotonic()
        for name, (judge, job, chunks) in jobs.items():
            samples = runner.sample(job, chunks, f"{name} on {player.label}")
            scores[name] = asdict(score_of(judge, samples)) | {
                "better": "higher" if judge.higher_is_better else "lower",
                "caveat": judge.caveat,
            }
        seconds = time.monotonic() - started
    return {"agent": player.label, "version": player.version, "scores": scores, "seconds": seconds}


def judge_named(recipe: Recipe, name: str) -> tuple[Judging, Part]:
    """One of the recipe's or a built-in one, which can score a version alone."""
    if name not in (known := {*recipe.judges, *JUDGES}):
        raise InputError(f'There is no judge "{name}". {suggest(name, known)}')
    judging, part = recipe.judges.get(name) or read_judge(name, {})
    if part.name == "champion":
        raise InputError(f"The judge {name} runs only in the gate. Use sparring compare.")
    return judging, part


def compare(
    first: str,
    second: str,
    games: int | None = None,
    actors: int | None = None,
    seed: int = 0,
    seat: int | None = None,
    render: int = 0,
    estimator: str | None = None,
    save: Callable[[EvaluationJob, Sequence[Chunk]], Path] | None = None,
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """Head to head, in pairs of games that differ only in the seats, or from `first`'s `seat`."""
    ours, theirs = find_players(first, second)
    ours, theirs = _under_rules_of(theirs, ours), _under_rules_of(ours, theirs)
    ours, theirs = ours.with_settings(settings), theirs.with_settings(settings)
    game, other = ours.recipe.make_game(), theirs.recipe.make_game()
    if not game.same_rules(other):
        games_of = [
            f"{each.label} plays {each.recipe.to_table()['game']}" for each in (ours, theirs)
        ]
        raise InputError(f"These agents play different games: {'; '.join(games_of)}.")
    # Two files may have one name, and the match is played by the first.
    if ours.recipe.game.name != theirs.recipe.game.name and plays_otherwise(
        ours.recipe, theirs.playthroughs or record_playthroughs(theirs.recipe)
    ):
        files = " and ".join(each.recipe.game.name for each in (ours, theirs))
        raise InputError(f"These agents play different games: {files} have other rules.")
    return play_match(ours, theirs, games, actors, seed, seat, render, estimator, save)


def play_match(
    ours: Player,
    theirs: Player,
    games: int | None = None,
    actors: int | None = None,
    seed: int = 0,
    seat: int | None = None,
    render: int = 0,
    estimator: str | None = None,
    save: Callable[[EvaluationJob, Sequence[Chunk]], Path] | None = None,
) -> dict[str, Any]:
    game = ours.recipe.make_game()
    slow = max(ours.slow_games, theirs.slow_games)
    games = games or slow or game.compare_games
    seats = _contest_seats(game, games, seat, render)
    if slow and "ranges" in estimators_of(game) and not (estimator or save):
        estimator = "ranges"
    estimator = estimator or next(iter(estimators_of(game)), "")
    judge = Duel(game, None, len(seats), estimator)
    job = EvaluationJob(ours.recipe, None, ours, theirs, seats, estimator)
    chunks = plan_chunks(judge, games, derive_seed(seed, "compare"), bool(slow))
    # Equal chunks give equal games, so those that are saved are the ones that are scored.
    # First, so that a file which cannot be written is found out at once.
    saved = {} if save is None else {"saved": str(save(job, chunks))}
    with job_runner(actors, len(chunks), device_for(ours, theirs)) as runner:
        runner.prepare(job)
        started, label = time.monotonic(), f"{ours.label} against {theirs.label}"
        samples = runner.sample(job, chunks, label)
        seconds = time.monotonic() - started
    tally = _tally(game, samples, seats, render) if seats else {}
    samples = samples["result"].mean(axis=1) if seats else samples
    if seats == (0, 1) and game.spec.sides == 2:
        tally["elo"] = dict(zip(("value", "low", "high"), lead_of(samples, 2), strict=True))
    score, verdict = score_of(judge, samples), "undecided"
    if len(samples) >= MIN_SAMPLES and score.low is not None and score.high is not None:
        verdict = "better" if score.low > 0 else "worse" if score.high < 0 else verdict
    return {
        "a": ours.label,
        "b": theirs.label,
        "games": score.n,
        "mean": score.value,
        "low": score.low,
        "high": score.high,
        "unit": score.unit,
        "verdict": verdict,
        "seconds": seconds,
        **({"estimator": estimator} if estimator else {}),
        **tally,
        **saved,
    }


def device_for(*players: Player) -> str:
    """They share their workers, so one that must stay off the GPU keeps the other off it too."""
    asked = {player.recipe.compute.device for player in players}
    if asked == {"cpu", "cuda"}:
        progress.say('compute.device is "cpu" for one agent, so both play on the CPU.')
    if asked != {"auto"}:
        return "cpu" if "cpu" in asked else "cuda"
    trained = [player for player in players if player.weights is not None]
    return "auto" if any(device_of(player.recipe) == "auto" for player in trained) else "cpu"


def _under_rules_of(other: Player, player: Player) -> Player:
    """A baseline plays a model's own variant of its game, such as a larger board."""
    if player.weights is not None or player.recipe.game.name != other.recipe.game.name:
        return player
    return replace(player, recipe=other.recipe)


def _contest_seats(game: Game, games: int, seat: int | None, render: int) -> tuple[int, ...]:
    """Empty for a game that gives only the results of pairs."""
    if not game.has_winners:
        if seat is not None or render:
            raise InputError(
                f"A seat and rendering are for games that are won or lost, and {game.name} is none."
            )
        return ()
    if games > MAX_CONTEST_GAMES:
        raise InputError(f"A match of {game.name} has at most {MAX_CONTEST_GAMES:,} games.")
    sides = game.spec.sides
    if seat is not None and not 0 <= seat < sides:
        allowed = "0 or 1" if sides == 2 else f"from 0 to {sides - 1}"
        raise InputError(f"--seat must be {allowed} in {game.name}, not {seat}.")
    return tuple(range(sides)) if seat is None else (seat,)


def _tally(game: Game, played: Array, seats: tuple[int, ...], render: int) -> dict[str, Any]:
    results, moves = played["standing"].ravel(), played.ravel()["moves"]
    tally: dict[str, Any] = {
        "wins": int((results > 0).sum()),
        "draws": int((results == 0).sum()),
        "losses": int((results < 0).sum()),
        "distinct_games": len(distinct_rows(moves)[0]),
    }
    if cut_off := int(played["cut"].sum()):
        tally["cut_off"] = cut_off
    if render:
        tally["rendered"] = [
            {"seat": seats[index % len(seats)], "text": game.render(line[line >= 0].tolist())}
            for index, line in enumerate(moves[:render])
        ]
    return tally


class InProcess:
    def __init__(self, device: str = "cpu") -> None:
        self._sampler = Sampler(device)

    def prepare(self, job: EvaluationJob) -> None:
        self._sampler.prepare(job)

    def sample(self, job: EvaluationJob, chunks: Sequence[Chunk], label: str) -> Array:
        samples: list[Array] = []
        for chunk in chunks:
            progress.show(label, len(samples), len(chunks))
            samples.append(self._sampler.sample(job, chunk))
        return np.concatenate(samples)


@contextlib.contextmanager
def job_runner(actors: int | None, chunks: int, device: str) -> Iterator[JobRunner]:
    # With "auto", little work would not repay the time that a GPU takes to start.
    here = pick_device(device == "cuda")
    fits_here = device != "cuda" or here == "cuda"
    if ray_address() is None:
        require_cores(actors or 0, local_cores(), learners=0)
        if not fits_here:
            raise no_gpu("torch can use no GPU on this machine")
    if fits_here and (chunks == 1 or (actors is None and chunks <= _FEW_CHUNKS)):
        yield InProcess(here)
        return
    from sparring.infra.workers.pool import judging_pool

    progress.show("starting Ray")
    with judging_pool(actors or 0, device) as pool:
        yield pool
