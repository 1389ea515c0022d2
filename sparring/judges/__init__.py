"""Ways to score a policy, and the gate that decides between two."""
