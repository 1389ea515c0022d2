"""Neural fictitious self-play (Heinrich and Silver, 2016) for the poker games."""
