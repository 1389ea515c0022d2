"""MuZero, and AlphaZero as its case with the true rules."""
