"""Versions, stages and checkpoints."""

import sparring.infra  # noqa: F401
