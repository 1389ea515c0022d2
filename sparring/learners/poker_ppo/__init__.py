"""PPO for poker, drawn towards a magnet. It plays with the nets and the actor of NFSP."""
