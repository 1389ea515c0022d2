"""Prefect flows. They name no game and no algorithm."""
