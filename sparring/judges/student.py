"""Quantiles of Student's t, so that the core needs no SciPy."""

import math
from functools import lru_cache

import numpy as np


@lru_cache(maxsize=256)
def t_quantile(freedom: int, tail: float) -> float:
    """The value that is exceeded with probability `tail`, below one half."""
    # With t = sqrt(freedom) * tan(angle), the angle's density is cos(angle) ** (freedom - 1).
    angles = np.linspace(min(math.pi / 2, 12 / math.sqrt(freedom)), 0, 100_001)
    density = np.cos(angles) ** (freedom - 1)
    beyond = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    return math.sqrt(freedom) * math.tan(np.interp(2 * tail * beyond[-1], beyond, angles))
