"""The commands that show and move a model's stages, and free its old versions."""

import click

from sparring.cli.command import Report, WholeNumber, command
from sparring.core.errors import InputError

_reason_option = click.option("--reason", default="", help="kept in the history")


@command
@click.argument("model", required=False, help="default: all")
def status(model: str | None) -> Report:
    """Show models, what was promoted, and on what evidence."""
    from sparring.cli.status import read_status, status_lines

    result = read_status(model)
    if not result["models"]:
        advice = "Next: sparring train leduc --budget 2m"
        return Report(result, f"No models in {result['home']}", advice)
    return Report(result, "\n".join(status_lines(result)))


@command
@click.argument("model", help="a name from `sparring status`")
def history(model: str) -> Report:
    """Show each move of a model's stages, with its reason."""
    from sparring.cli.status import moves_table, read_history

    result = read_history(model)
    return Report(result, moves_table(result["moves"]) or "Nothing has been promoted yet.")


@command
@click.argument("version", metavar="MODEL@N", help="or MODEL@staging")
@_reason_option
def promote(version: str, reason: str) -> Report:
    """Point production at a version."""
    from sparring.registry import stage_commands

    result = stage_commands.promote(version, reason)
    return Report(result, stage_commands.move_text(result))


@command
@click.argument("model", help="a name from `sparring status`")
@click.option(
    "--to",
    type=WholeNumber(1, 10**9 - 1),
    help="default: the version that was in production before",
)
@click.option(
    "--undo", is_flag=True, help="put both stages back where they were before the last rollback"
)
@_reason_option
def rollback(model: str, to: int | None, undo: bool, reason: str) -> Report:
    """Move production and staging back; agents and training follow."""
    if undo and to is not None:
        raise InputError("Give --to or --undo, not both.")
    from sparring.registry import stage_commands

    if undo:
        result = stage_commands.undo_rollback(model, reason)
    else:
        result = stage_commands.rollback(model, to, reason)
    return Report(result, stage_commands.move_text(result))


@command
@click.argument("model", help="a name from `sparring status`")
@_reason_option
def pin(model: str, reason: str) -> Report:
    """Train on, but let the gate promote nothing."""
    from sparring.registry import stage_commands

    result = stage_commands.pin(model, reason, on=True)
    name = result["model"]
    text = f"{name} is pinned at v{result['production']}: it trains on, and promotes nothing."
    return Report(result, text, f"To undo it: sparring unpin {name}")


@command
@click.argument("model", help="a name from `sparring status`")
@_reason_option
def unpin(model: str, reason: str) -> Report:
    """Let the gate promote again."""
    from sparring.registry import stage_commands

    result = stage_commands.pin(model, reason, on=False)
    return Report(result, f"The gate may promote versions of {result['model']} again.")


@command
@click.argument("model", required=False, help="default: all")
@click.option("--keep", type=WholeNumber(0), help="newest versions kept; default: 10")
@click.option("--dry-run", is_flag=True, help="only say what would go")
def gc(model: str | None, keep: int | None, dry_run: bool) -> Report:
    """Free the space of old versions; stages, champions and anchors stay."""
    from sparring.registry import stage_commands
    from sparring.registry.retention import KEEP_VERSIONS

    result = stage_commands.collect(model, KEEP_VERSIONS if keep is None else keep, dry_run)
    return Report(result, "\n".join(stage_commands.freed_lines(result)) or "There are no models.")
