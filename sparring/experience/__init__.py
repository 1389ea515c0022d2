"""Returns and replay, for any learner and for use on their own."""
