"""Prefect flows. They name no game and no algorithm."""

from sparring.infra.collector import collect_less

collect_less()
