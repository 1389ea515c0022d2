"""DQN: double and dueling, with multi-step returns."""
