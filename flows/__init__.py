"""Prefect flows. They name no game and no algorithm."""

import sparring.infra  # noqa: F401
