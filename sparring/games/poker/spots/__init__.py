"""Heads-up turn and river spots, as players describe them."""
