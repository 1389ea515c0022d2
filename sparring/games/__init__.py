"""Rules, batched and compiled."""
