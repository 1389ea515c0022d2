"""The rollback flow: `sparring rollback`, for Prefect's Run button and its automations."""

from typing import Annotated, Any

from prefect import flow
from pydantic import Field

from sparring import markdown
from sparring.flows import orders
from sparring.flows.parameters import ModelName
from sparring.flows.report import post
from sparring.flows.unattended import unattended


@flow(persist_result=False)
@unattended
def rollback(
    model: ModelName,
    to: Annotated[
        Annotated[int, Field(ge=1)] | None,
        Field(description="A version; by default the one that was in production before"),
    ] = None,
    reason: Annotated[str, Field(description="Kept in the model's history")] = "",
) -> dict[str, Any]:
    """Moves production and staging back. Agents and the learner follow."""
    result = orders.rollback(model, to, reason)
    post("rollback", model, markdown.text(f"{orders.move_text(result)} {result['reason']}"))
    return result
