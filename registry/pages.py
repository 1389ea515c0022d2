"""What MLflow's UI shows on the pages of a version and of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from sparring import markdown
from sparring.judges.ratings import CrossTable, with_margin
from sparring.recipes.recipe import Recipe
from sparring.registry.evidence import score_text, verdict_text
from sparring.registry.versions import Origin

# MLflow's column for a description holds this much.
MOST_CHARACTERS = 5000
NOT_JUDGED = "The gate has not sat on this version."
CROSS_TABLE_HEADING = "#### Cross-table"
_MODE = "?workflowType=machine_learning"


@dataclass(frozen=True)
class Data:
    """The validated games of a version's round."""

    games: int
    steps: int
    address: str
    samples: Sequence[str] = ()


def model_link(model: str) -> str:
    return f"#/models/{quote(model, safe='')}{_MODE}"


def version_link(model: str, number: int) -> str:
    return f"#/models/{quote(model, safe='')}/versions/{number}{_MODE}"


def run_link(run: Any, tab: str) -> str:
    return f"#/experiments/{run.experiment_id}/runs/{run.run_id}/{quote(tab)}{_MODE}"


def version_page(
    model: str, origin: Origin, recipe: Recipe, recipe_link: str, data: Data | None
) -> str:
    parent = f"[v{origin.parent}]({version_link(model, origin.parent)})"
    about = recipe.description[:300] or f"{recipe.learner.name} on {recipe.game.name}"
    facts = [
        f"- **Parent:** {parent if origin.parent else 'none'}. "
        f"This is round {origin.round}, after {origin.steps:,} steps in all.",
        f"- **Recipe:** {markdown.text(about)} ([every setting]({recipe_link})).",
    ]
    samples = []
    if data:
        facts.append(
            f"- **Data:** {data.games:,} games of {data.steps:,} steps, all validated. "
            f"While they are kept, they are in {markdown.text(data.address)}"
        )
        if data.samples:
            shown = markdown.block(sample[:200] for sample in data.samples)
            samples = ["#### Sample games of its round", shown]
    parts = ["#### Gate", NOT_JUDGED, "#### Origin", "\n".join(facts), *samples]
    return "\n\n".join(parts)[:MOST_CHARACTERS]


def with_verdict(page: str, evidence: dict[str, Any], outcome: str) -> str:
    return page.replace(NOT_JUDGED, evidence_section(evidence, outcome), 1)[:MOST_CHARACTERS]


def evidence_section(evidence: dict[str, Any], outcome: str) -> str:
    theirs, rows = evidence.get("champion_scores", {}), []
    for name, score in evidence.get("scores", {}).items():
        rival = score_text(theirs[name]) if name in theirs else "-"
        rows.append([name, score_text(score), rival, f"{score['n']:,}" if score["n"] else "-"])
    champion = f"Champion, v{evidence['champion']}" if evidence["champion"] else "Champion"
    table = markdown.table(["Judge", "This version", champion, "Games"], rows)
    return f"**{outcome.capitalize()}:** {markdown.text(verdict_text(evidence))}.\n\n{table}"


def model_page(page: str, curves_link: str, table: CrossTable) -> str:
    """What a person has written above our heading is kept."""
    theirs = page.partition(CROSS_TABLE_HEADING)[0].strip()
    curves = f"[Strength, loss and speed over all rounds]({curves_link})"
    parts = [theirs, CROSS_TABLE_HEADING, cross_table_section(table), curves]
    whole = "\n\n".join(filter(None, parts))
    return whole if len(whole) <= MOST_CHARACTERS else page


def cross_table_section(table: CrossTable) -> str:
    rows = []
    for row, player in enumerate(table.players):
        results = list(map(with_margin, table.results[row], table.result_margins[row]))
        results[row] = "-"
        rows.append([player, with_margin(table.ratings[row], table.rating_margins[row]), *results])
    columns = [player.partition(" ")[0] for player in table.players]
    return (
        f"{markdown.table(['Player', 'Rating', *columns], rows)}\n\n"
        f"What each row wins from each column, in {markdown.text(table.unit)}, over "
        f"{table.games:,} games a pair, with 95% intervals. Winning more from weak players need "
        "not mean being harder to beat: the gate's judges decide promotion."
    )
