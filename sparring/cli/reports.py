"""Each command's result in words, and what to try next."""

import json
import shlex
from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby
from typing import Any

Result = dict[str, Any]
Report = tuple[str, str]


def train(result: Result, arguments: Namespace) -> Report:
    model, seconds = result["model"], result["seconds"]
    stages = [f"{s} is {model}@{result[s]}" for s in ("staging", "production") if result[s]]
    text = (
        f"{result['steps']:,} steps in {seconds['total']:.0f} s "
        f"({seconds['orchestration'] / seconds['total']:.0%} orchestration): {', '.join(stages)}."
    )
    steps = [f"sparring evaluate {model}"]
    if (result["production"] or 1) > 1:
        steps.append(f"sparring compare {model} {model}@1")
    steps += [f"sparring status {model}", f"{_again('train', arguments)}   # to train on"]
    return text, "Next:\n" + "\n".join(f"  {step}" for step in steps)


def generate(result: Result, arguments: Namespace) -> Report:
    text = (
        f"{result['games']:,} valid games ({result['steps']:,} steps) added to {result['folder']}"
    )
    learn = f"--name {result['dataset'][:56]}-offline --set self_play.dataset={result['dataset']}"
    return (
        text,
        f"Next, to learn from them:\n  sparring train {shlex.quote(arguments.recipe)} {learn}",
    )


def evaluate(result: Result, arguments: Namespace) -> Report:
    lines = [result["agent"]]
    for name, score in result["scores"].items():
        notes = [f"{score['n']:,} games"] if score["n"] else []
        notes += filter(None, [f"{score['better']} is better", score["caveat"]])
        lines.append(f"  {name}  {_score(score)}  ({'; '.join(notes)})")
    return "\n".join(lines), ""


def compare(result: Result, arguments: Namespace) -> Report:
    score = _score(result | {"value": result["mean"], "n": result["games"]})
    pair = f"{result['a']} against {result['b']}"
    text = f"{pair}: {result['verdict']}. {score} over {result['games']:,} games."
    return text, "More --games may settle it." if result["verdict"] == "undecided" else ""


def status(result: Result, arguments: Namespace) -> Report:
    lines = []
    for name, model in result["models"].items():
        count = len(model["versions"])
        lines.append(f"{name}: {count} version{'s' * (count != 1)}")
        for stage, detail in model["details"].items():
            verdict = f", verdict: {detail['verdict']}" if detail["verdict"] else ""
            lines.append(
                f"  {stage:<10}  {name}@{model[stage]}, {detail['steps']:,} steps{verdict}"
            )
            lines += [
                f"{'':14}{judge}  {_score(score)}" for judge, score in detail["scores"].items()
            ]
    if not lines:
        return f"No models in {result['home']}", "Next: sparring train leduc --budget 2m"
    return "\n".join(lines), ""


def recipes(result: Result, arguments: Namespace) -> Report:
    if arguments.recipe is not None:
        return "\n".join(annotated_toml(arguments.recipe)), ""
    width = max(map(len, result["recipes"]))
    lines = [f"{name:<{width}}  {about}" for name, about in result["recipes"].items()]
    return "\n".join(lines), "To see or copy every setting of one: sparring recipes leduc"


def annotated_toml(source: str) -> Iterator[str]:
    from sparring.recipes.files import load_recipe
    from sparring.recipes.recipe import RECIPE_FORMAT

    recipe = load_recipe(source)
    yield f"format = {RECIPE_FORMAT}"
    yield f"description = {json.dumps(recipe.description, ensure_ascii=False)}"
    rows = [(*name.rpartition(".")[::2], value, about) for name, value, about in recipe.walk()]
    tables = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: tables.index(row[0]))
    for table, settings in groupby(rows, key=lambda row: row[0]):
        if table:
            yield f"\n[{table}]"
        for _, key, value, about in settings:
            written = (
                f"# {key} ="
                if value is None
                else f"{key} = {json.dumps(value, ensure_ascii=False)}"
            )
            note = about.get("about", "") + " (fixed)" * bool(about.get("fixed"))
            yield f"{written:<30}  # {note}"


def _score(score: Result) -> str:
    from sparring.judges.scores import Score

    return str(Score(*(score[key] for key in ("value", "low", "high", "unit", "n"))))


def _again(command: str, arguments: Namespace) -> str:
    words = ["sparring", command, arguments.recipe]
    for flag in ("name", "rounds", "budget", "actors"):
        if (value := getattr(arguments, flag)) is not None:
            words += [f"--{flag}", str(value)]
    for setting in arguments.settings:
        words += ["--set", setting]
    return shlex.join(words)
