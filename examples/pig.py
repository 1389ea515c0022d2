import sparring

ROLL, HOLD = 0, 1


class Pig(sparring.TurnGame):
    """Roll a die as often as you dare. A 1 loses the turn's points, and holding banks them."""

    actions = 2

    def __init__(self, players=2, goal=100):
        self.players = players
        self.goal = goal

    def reset(self, rng):
        self.rng = rng
        self.banked = [0] * self.players
        self.turn = self.points = 0

    def to_move(self):
        return self.turn if max(self.banked) < self.goal else None

    def legal(self):
        return [ROLL, HOLD] if self.points else [ROLL]

    def observe(self, player):
        return [self.points, *self.banked[player:], *self.banked[:player]]

    def play(self, action):
        if action == ROLL:
            die = int(self.rng.integers(1, 7))
            self.points = self.points + die if die > 1 else 0
            if die > 1 and self.banked[self.turn] + self.points < self.goal:
                return
        self.banked[self.turn] += self.points
        self.turn, self.points = (self.turn + 1) % self.players, 0

    def scores(self):
        return [int(points >= self.goal) for points in self.banked]

    def action_name(self, action):
        return ["roll", "hold"][action]

    def __str__(self):
        return f"Banked: {self.banked}. This turn: {self.points}."
