"""The gate's stored evidence: in words, and as a run takes it up again."""

import contextlib
from collections.abc import Sequence
from typing import Any

from sparring.judges.plateau import ADVICE, Plateau
from sparring.judges.schedule import AlphaSpending
from sparring.judges.scores import Score, figure
from sparring.registry.versions import Version


def score_text(score: dict[str, Any]) -> str:
    return str(Score(*(score[key] for key in ("value", "low", "high", "unit", "n"))))


def figure_text(score: dict[str, Any]) -> str:
    """Without its unit."""
    return score_text(score | {"unit": ""}).removesuffix("(exact)").strip()


def verdict_text(evidence: dict[str, Any]) -> str:
    if evidence.get("void"):
        return "verdict void: a stage was moved meanwhile"
    verdict = evidence["verdict"]
    if verdict == "first":
        return "first judged version"
    if evidence["champion"] is None:
        return str(evidence["reason"])
    relation = "undecided against" if verdict == "undecided" else f"{verdict} than"
    reason = f" ({evidence['reason']})" if evidence.get("reason") else ""
    return f"{relation} v{evidence['champion']}{reason}"


def grounds(evidence: dict[str, Any]) -> str:
    """The verdict, with the scores that it rests on."""
    theirs = evidence.get("champion_scores", {})
    parts = []
    for name, score in evidence.get("scores", {}).items():
        judging = evidence.get("judges", {}).get(name, {})
        bar = "" if judging.get("bar") is None else f", with a bar of {figure(judging['bar'])}"
        if name in theirs:
            parts.append(f"{name} {score_text(score)} against {figure_text(theirs[name])}{bar}")
        elif not theirs and (judging.get("gate") or bar):
            parts.append(f"{name} {score_text(score)}{bar}")
    return ": ".join(filter(None, [verdict_text(evidence), "; ".join(parts)]))


def why_no_production(versions: Sequence[Version]) -> str:
    """A sentence, for a model that has none. `versions` are all of its own, oldest first."""
    version, evidence = _last_verdict(versions)
    if version is None:
        return "The gate has not judged any version yet."
    if not evidence.get("outcome", "").startswith("not promoted"):
        return f"The gate chose {version}, but the alias is not set."
    return f"The last version judged, {version}, was {evidence['outcome']}: {grounds(evidence)}."


def resume_alpha_spending(versions: Sequence[Version]) -> AlphaSpending:
    """That of a run which was interrupted before its last test, or else a new one."""
    stored = _last_verdict(versions)[1].get("allowance")
    return AlphaSpending.from_tag(stored) if stored and not stored["closed"] else AlphaSpending()


def last_plateau(versions: Sequence[Version], staging: Version | None) -> Plateau:
    """Along its ancestry, so that tests which were rolled back do not count."""
    line, wanted = [], staging.number if staging else 0
    for version in reversed(versions):
        if version.number == wanted:
            line.append(version)
            wanted = version.origin.parent
    with contextlib.suppress(KeyError, TypeError):
        return Plateau(**_last_verdict(line[::-1])[1]["plateau"])
    return Plateau()


def why_stuck(versions: Sequence[Version], staging: Version | None) -> str | None:
    """With what to try, for a model that has no phase left."""
    plateau = last_plateau(versions, staging)
    return f"{plateau} {ADVICE}" if plateau.stuck and plateau.last_phase else None


def _last_verdict(versions: Sequence[Version]) -> tuple[Version | None, dict[str, Any]]:
    for version in reversed(versions):
        if evidence := version.evidence:
            return version, evidence
    return None, {}


def match_text(match: dict[str, Any]) -> str:
    score = score_text(match | {"value": match["mean"], "n": match["games"]})
    pair = f"{match['a']} against {match['b']}"
    text = f"{pair}: {match['verdict']}. {score} over {match['games']:,} games."
    if "wins" not in match:
        return text
    tally = "Won {wins:,}, drew {draws:,}, lost {losses:,}; {distinct_games:,} distinct games."
    if "cut_off" in match:
        tally += " {cut_off:,} were cut off unfinished, and count as they stood."
    if "elo" in match:
        tally += " That is {elo[value]:+.0f} [{elo[low]:+.0f}, {elo[high]:+.0f}] Elo."
    return f"{text} {tally.format(**match)}"
