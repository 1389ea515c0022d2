"""Tree search over many games at once, with a learned model or with the true rules."""
