"""The league: each version is rated against older ones, which the next round then plays."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import ray
from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.core.learner import Opponent
from sparring.core.seeds import derive_seed
from sparring.core.trajectory_records import BOT
from sparring.judges import league
from sparring.judges.league import LeagueRating
from sparring.judges.sampling import Duel, EvaluationJob, plan_chunks
from sparring.registry.curves import STRENGTH
from sparring.registry.players import fetch_player
from sparring.registry.versions import Version
from sparring.runs.training import Training, timed

_TAG = "league"


@task(task_run_name="league, v{version.number}", cache_policy=NO_CACHE, persist_result=False)
@timed("league")
def rate(training: Training, version: Version) -> LeagueRating:
    """Members are among its ancestors, so a version that was rolled back is never one. A line's
    first rated version has 0."""
    recipe, registry = training.recipe, training.registry
    members = _league_after(training, registry.version(training.model, version.origin.parent))
    rated = [(member, known) for member in members if (known := _stored(member))]
    game, player, scores = recipe.make_game(), fetch_player(registry, version), []
    for member, _ in rated:
        seed = derive_seed(recipe.seed, _TAG, version.origin.round, member.origin.round)
        chunks = plan_chunks(Duel(game, None), recipe.league.games, seed)
        job = EvaluationJob(recipe, None, player, fetch_player(registry, member))
        results = training.pool.sample(job, chunks, f"league: v{member.number}")
        scores.append(float(1 + (results if game.has_winners else np.sign(results)).mean()) / 2)
    ratings = np.array([known.rating for _, known in rated])
    rating = league.rating_of(np.array(scores), ratings, recipe.league.games) if rated else 0.0
    standing = LeagueRating(rating, [member.number for member, _ in rated], scores)
    registry.tag(version, _TAG, json.dumps(standing.to_tag()))
    metrics = {f"{STRENGTH}rating": rating}
    if scores:
        metrics |= {"league/worst-score": min(scores), "league/score-on-parent": scores[-1]}
    training.lineage.curves.record_metrics(version, metrics)
    training.notes["rating"] = f"rating {rating:,.0f}"
    return standing


def gather_league(training: Training, parent: Version | None) -> Any:
    """The opponents of the round that goes on from `parent`, as a Ray reference, or ()."""
    settings = training.recipe.league
    opponents = _versions_met(training, parent) if parent and settings.size else []
    if settings.bots:
        share = settings.share / 2 if opponents else settings.share
        opponents = [replace(each, share=each.share / 2) for each in opponents]
        opponents += [Opponent(BOT, {}, share / len(settings.bots), bot) for bot in settings.bots]
    return ray.put(tuple(opponents)) if opponents and settings.share else ()


def _versions_met(training: Training, parent: Version) -> list[Opponent]:
    settings = training.recipe.league
    standing = _stored(parent) or rate(training, parent)
    members = _league_after(training, training.registry.require(training.model, parent.number))
    # An actor has room for nets of one size only.
    bundles = {each.number: training.registry.fetch(each) for each in members}
    members = [
        each
        for each in members
        if not training.recipe.changes_since(bundles[each.number].recipe, only_fixed=True)
    ]
    met = dict(zip(standing.members, standing.scores, strict=True))
    scores = np.array([met.get(member.number, 0.5) for member in members])
    shares = settings.share * league.shares(scores, settings.power)
    return [
        Opponent(member.number, bundles[member.number].weights, float(share))
        for member, share in zip(members, shares, strict=True)
    ]


def _league_after(training: Training, version: Version | None) -> list[Version]:
    if version is None:
        return []
    older = known.members if (known := _stored(version)) else []
    found = [*(training.registry.version(training.model, number) for number in older), version]
    kept = {each.number: each for each in found if each and not each.removed}
    return [kept[number] for number in league.thinned(list(kept), training.recipe.league.size)]


def _stored(version: Version) -> LeagueRating | None:
    return LeagueRating.from_tag(version.read_tags(_TAG).get("", {}))
