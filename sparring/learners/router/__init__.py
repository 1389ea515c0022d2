"""The fast routing policy: cities encoded once, and many rollouts as a shared baseline."""
