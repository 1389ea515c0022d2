"""Games of turns for any table, bots and nets, as users write them. Some have a fault."""

import copy
import random
import time

import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import AECEnv

import sparring


class Race(sparring.TurnGame):
    """Add one or two to a count. Whoever reaches the goal wins, with any partners."""

    actions = 2

    def __init__(self, players=3, goal=6, partners=False):
        self.players, self.goal, self.partners = players, goal, partners

    def reset(self, rng):
        self.count = self.turn = 0

    def to_move(self):
        return self.turn if self.count < self.goal else None

    def legal(self):
        return [0, 1]

    def observe(self, player):
        return np.arange(self.goal) == self.count

    def play(self, action):
        self.count += action + 1
        if self.count < self.goal:
            self.turn = (self.turn + 1) % self.players

    def scores(self):
        size = 2 if self.partners else self.players
        won = np.arange(self.players) % size == self.turn % size
        return won * (self.count >= self.goal)

    def action_name(self, action):
        return ["One", "Two"][action]

    def __str__(self):
        return f"count {self.count}"


class StatedTeams(Race):
    teams = (7, 3, 3)


class Gamble(sparring.TurnGame):
    """Take 3, or roll a die for its face. Twice."""

    players, actions = 1, 2

    def reset(self, rng):
        self.rng, self.won, self.left = rng, 0, 2

    def to_move(self):
        return 0 if self.left else None

    def legal(self):
        return [0, 1]

    def observe(self, player):
        return [self.left]

    def roll(self):
        return int(self.rng.integers(1, 7))

    def play(self, action):
        self.won += self.roll() if action else 3
        self.left -= 1

    def scores(self):
        return [self.won]


class NestedRng(Gamble):
    def reset(self, rng):
        self.cup, self.won, self.left = {"dice": (np.random.default_rng(rng.integers(99)),)}, 0, 2

    def roll(self):
        return int(self.cup["dice"][0].integers(1, 7))


class PythonRng(Gamble):
    def reset(self, rng):
        self.rng, self.won, self.left = random.Random(int(rng.integers(99))), 0, 2

    def roll(self):
        return 1 + int(6 * self.rng.random())


class LegacyRng(Gamble):
    def reset(self, rng):
        self.rng, self.won, self.left = np.random.RandomState(rng.integers(99)), 0, 2

    def roll(self):
        return 1 + int(6 * self.rng.rand())


class RolledAhead(Gamble):
    def reset(self, rng):
        self.rolls, self.won, self.left = rng.integers(1, 7, size=2).tolist(), 0, 2

    def roll(self):
        return self.rolls.pop()


class Redealt(RolledAhead):
    def redeal(self, player, rng):
        self.rolls[-1] = int(rng.integers(1, 7))


class RngInAFunction(Gamble):
    def reset(self, rng):
        self.roll, self.won, self.left = lambda: int(rng.integers(1, 7)), 0, 2


class OwnCopy(Gamble):
    def __deepcopy__(self, memo):
        twin = copy.copy(self)
        twin.rng = copy.deepcopy(self.rng)
        return twin


class ShuffledFromASeed(RolledAhead):
    """One draw decides both what is shown and what is not."""

    def reset(self, rng):
        self.rolls, self.won, self.left = [1, 2, 3, 4, 5, 6], 0, 2
        random.Random(int(rng.integers(2**31))).shuffle(self.rolls)

    def observe(self, player):
        return [self.left, self.rolls[0]]


class RolledAfterAMove(Gamble):
    def play(self, action):
        self.won += self.ahead if action and self.left == 1 else 0
        self.ahead, self.left = self.roll(), self.left - 1


class Points(Race):
    def scores(self):
        return self.count + np.arange(self.players) * (self.count % 2) + (self.turn == 0)


class OftenDrawn(Race):
    def scores(self):
        return (2 * super().scores() - 1) * (self.count == self.goal)


class OwnNames(Race):
    """It has members of its own, with the names of optional ones."""

    teams = {"red": 0, "blue": 1}  # noqa: RUF012

    def symmetries(self):
        raise AssertionError

    def show(self):
        raise AssertionError

    def legal(self):
        return {1, 0}


class RandomStart(Race):
    def reset(self, rng):
        self.count, self.turn = int(rng.integers(3)), 0


class Corner(sparring.TurnGame):
    """Mark cells in turn. Whoever marks a corner first loses."""

    actions = 16

    def reset(self, rng):
        self.board, self.turn, self.loser = np.zeros((4, 4)), 0, None

    def to_move(self):
        return self.turn if self.loser is None else None

    def legal(self):
        return np.flatnonzero(self.board == 0)

    def observe(self, player):
        return self.board * (1 - 2 * player)

    def play(self, action):
        self.board.flat[action] = 1 - 2 * self.turn
        self.loser = self.turn if self.is_bad(action) else None
        self.turn = 1 - self.turn

    def is_bad(self, cell):
        return cell in (0, 3, 12, 15)

    def scores(self):
        return [0, 0] if self.loser is None else [2 * self.loser - 1, 1 - 2 * self.loser]

    def symmetries(self, observation, policy):
        return [(np.rot90(observation, k), np.rot90(policy.reshape(4, 4), k)) for k in (1, 2, 3)]


class OneCorner(Corner):
    def is_bad(self, cell):
        return cell == 0


class FlatCorner(Corner):
    board_shape = (4, 4)
    symmetries = sparring.TurnGame.symmetries

    def observe(self, player):
        return np.ravel([self.board > 0, self.board < 0])


class Breaks(Race):
    def play(self, action):
        super().play(action)
        assert self.count != 5, "five"


class Hangs(Race):
    move_timeout = 0.2

    def play(self, action):
        super().play(action)
        while self.count == 5:
            time.sleep(0.01)


class FirstToSayOne(AECEnv):
    """Three agents with one name, of whom the one that says 1 first wins."""

    metadata, possible_agents = {}, ("agent_0", "agent_1", "agent_2")

    def observation_space(self, agent):
        return spaces.Discrete(1)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.turns = list(self.possible_agents), "agent_0", 0
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return 0

    def step(self, action):
        if self.terminations[mover := self.agent_selection]:
            return self._was_dead_step(action)
        self.turns += 1
        if action or self.turns == 9:
            self.rewards = {agent: 2 if agent == mover else -1 for agent in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = self.agents[self.turns % 3]
        return None


class Always:
    def __init__(self, action=0):
        self.action = action

    def act(self, game, rng):
        return self.action


class Vandal:
    def act(self, game, rng):
        game.count = 99
        return 0


class Seer:
    """Rolls in its copy, and gambles if that roll was good."""

    def act(self, game, rng):
        return int(game.roll() > 3)


class Raises:
    def act(self, game, rng):
        return 1 // (3 - game.count) % 2


class Stalls:
    move_timeout = 0.2

    def act(self, game, rng):
        while True:
            try:
                time.sleep(1)
            except Exception:
                continue


class Net(torch.nn.Sequential):
    def __init__(self, shape, width=8):
        layers = torch.nn.Linear(int(np.prod(shape)), width), torch.nn.BatchNorm1d(width)
        super().__init__(torch.nn.Flatten(), *layers, torch.nn.Dropout(0.2))
        self[1].bias.requires_grad_(False)
