"""The tidy flow: `sparring gc`, for a schedule."""

from typing import Annotated, Any

from prefect import flow
from pydantic import Field

from sparring import markdown
from sparring.flows import orders
from sparring.flows.report import post
from sparring.flows.unattended import unattended
from sparring.registry.retention import KEEP_VERSIONS


@flow(persist_result=False)
@unattended
def tidy(
    model: Annotated[str | None, Field(description="By default every model")] = None,
    keep: Annotated[int, Field(ge=0, description="Newest versions kept")] = KEEP_VERSIONS,
    dry_run: Annotated[bool, Field(description="Only say what would go")] = False,
) -> dict[str, Any]:
    """Frees the space of old versions. What is served, recent champions and anchors stay."""
    result = orders.collect(model, keep, dry_run)
    post("tidy", model or "all", markdown.block(orders.freed_lines(result)))
    return result
