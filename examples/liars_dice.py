import numpy as np

import sparring

FACES = 6


class LiarsDice(sparring.TurnGame):
    """Bid on how many of all the hidden dice show a face, or call the last bid a lie. Whoever
    was wrong pays each other player 1. Ones are wild."""

    hidden_information = True

    def __init__(self, players=4, dice=2):
        self.players = players
        self.dice = dice
        # Bids rise by count, and then by face. The last action is the call.
        self.actions = players * dice * FACES + 1

    def reset(self, rng):
        self.hands = rng.integers(FACES, size=(self.players, self.dice))
        self.bids = []
        self.loser = None

    def to_move(self):
        return len(self.bids) % self.players if self.loser is None else None

    def legal(self):
        return range(self.bids[-1] + 1, self.actions) if self.bids else range(self.actions - 1)

    def observe(self, player):
        """Its own dice, the standing bid, and each player's bids, beginning with its own."""
        standing, made = np.zeros(self.actions), np.zeros((self.players, self.actions))
        standing[self.bids[-1:]] = 1
        for turn, bid in enumerate(self.bids):
            made[(turn - player) % self.players, bid] = 1
        held = np.bincount(self.hands[player], minlength=FACES)
        return np.concatenate([held, standing, made.ravel()])

    def play(self, action):
        if action < self.actions - 1:
            self.bids.append(action)
            return
        count, face = divmod(self.bids[-1], FACES)
        is_true = ((self.hands == face) | (self.hands == 0)).sum() > count
        self.loser = (len(self.bids) - (not is_true)) % self.players

    def scores(self):
        if self.loser is None:
            return [0] * self.players
        return [1 - self.players if each == self.loser else 1 for each in range(self.players)]

    def redeal(self, player, rng):
        others = np.arange(self.players) != player
        self.hands[others] = rng.integers(FACES, size=(self.players - 1, self.dice))

    def action_name(self, action):
        count, face = divmod(action, FACES)
        return "liar" if action == self.actions - 1 else f"{count + 1}x{face + 1}"

    def show(self, player):
        seen = self.hands[player] if self.loser is None else self.hands
        bids = " ".join(map(self.action_name, self.bids)) or "none"
        return f"Dice: {(seen + 1).tolist()}. Bids: {bids}."
