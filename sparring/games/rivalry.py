"""What the rewards of random games say of who plays against whom."""

import math

import numpy as np

from sparring.core.arrays import Array

# Rewards are held in single precision.
_ROUNDING = 1e-4
# In fewer games, returns that have nothing to do with each other often look opposed.
FEWEST_GAMES, _ENOUGH = 4, 16
# In fewer, seats that are each for themselves may happen to be paid alike.
GAMES_TO_GROUP = 16
# Of the range of the returns, what rivals may gain together, as from a cost on each step.
_COMMON_GAIN = 0.1
# The normal quantile of 0.001.
_RARE = -3.09


def are_opposed(returns: Array, sizes: Array) -> bool:
    """Whether teams, of `sizes` seats and with mean `returns` [games, teams], are shown to be
    rivals: one gains only as another loses."""
    if _cancel(returns) or _cancel(returns * sizes):
        return True
    # Of many teams, one may have lost every game.
    returns = returns[:, np.ptp(returns, axis=0) > 0]
    if len(returns) < FEWEST_GAMES or (teams := returns.shape[1]) < 2:
        return False
    bound = -0.5 if len(returns) >= _ENOUGH else _ROUNDING - 1
    together = (returns[:, None] - returns).min(axis=2).max()
    # A team's correlations with the others add up to -1 where the total is fixed.
    correlation = np.corrcoef(returns.T).sum() / teams - 1
    return bool(correlation < bound and together <= _COMMON_GAIN * np.ptp(returns))


def partners(returns: Array) -> list[int]:
    """For each seat, the first that is paid as it is in all games [games, seats], which must
    include some won and some lost. Rivals may well lose every game together."""
    leads = returns - returns.mean(axis=1, keepdims=True)
    tested = np.minimum((leads > _ROUNDING).sum(axis=0), (leads < -_ROUNDING).sum(axis=0)) >= 2
    alike = (returns[:, :, None] == returns[:, None]).all(axis=0) & tested
    alike |= np.eye(len(alike), dtype=bool)
    return list(alike.argmax(axis=1).tolist())


def why_not_allies(returns: Array, last: Array, guessed: bool, alone: bool) -> str | None:
    """What speaks against one team's seats being allies, given their `returns` [games, seats] and
    their `last` rewards. A team that was not `guessed` is doubted only if it cannot gain at all.
    `alone` says that the game has no other team."""
    if returns.shape[1] < 2:
        return None
    if _cancel(returns):
        return "their rewards add up to 0 in every game"
    if not guessed:
        return None
    # Against another team, it is common that only the one who scores is paid.
    most = 0.75 if alone else 0.25
    if _offset_each_other(returns, most) or _offset_each_other(last, most):
        return "what one of them gains, the others lose"
    if _win_and_lose(last):
        return "some of them win a game while others lose it"
    return None


def _cancel(returns: Array) -> bool:
    paid = np.abs(returns).sum(axis=1)
    return bool(paid.any() and (np.abs(returns.sum(axis=1)) <= _ROUNDING * paid).all())


def _offset_each_other(rewards: Array, most: float) -> bool:
    """The variance of a sum of independent rewards is the sum of theirs. Whether it is below the
    share `most` of that, and lower than chance would make it."""
    if len(rewards) < FEWEST_GAMES:
        return False
    # Wilson and Hilferty's quantile of chi-squared, over its degrees of freedom.
    spread = 2 / (9 * (len(rewards) - 1))
    chance = (1 - spread + _RARE * math.sqrt(spread)) ** 3
    apart = rewards.var(axis=0).sum()
    varies = apart > (_ROUNDING * np.abs(rewards).max()) ** 2
    return bool(varies and rewards.sum(axis=1).var() < min(most, chance) * apart)


def _win_and_lose(last: Array) -> bool:
    """Whether games that do not pay all alike end in one set of prizes and real penalties."""
    prizes = np.sort(last[np.ptp(last, axis=1) > 0], axis=1)
    if len(prizes) < FEWEST_GAMES or not np.allclose(prizes, prizes[0]):
        return False
    lowest, highest = prizes[0, 0], prizes[0, -1]
    return bool(highest > 0 and -lowest * 2 * last.shape[1] >= highest)
