"""Lanes: a small game of two teams, with units, fog of war and a need for memory."""
