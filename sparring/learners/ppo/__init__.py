"""Policy gradients: PPO, A2C and REINFORCE."""
