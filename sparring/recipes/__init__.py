"""Recipes: a game, a learner, judges and their settings, as TOML."""
