"""Versions, stages and checkpoints."""
