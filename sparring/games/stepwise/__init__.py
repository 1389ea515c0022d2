"""Games with nothing hidden, played a step at a time by one player or by two in turn."""
