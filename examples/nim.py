import sparring


class Nim(sparring.TurnGame):
    """Take one, two or three stones. Whoever takes the last one wins."""

    players = 2
    actions = 3

    def reset(self, rng):
        self.stones, self.turn = int(rng.integers(10, 21)), 0

    def to_move(self):
        return self.turn if self.stones else None

    def legal(self):
        return range(min(3, self.stones))

    def observe(self, player):
        return [self.stones == count for count in range(21)]

    def play(self, action):
        self.stones -= action + 1
        self.turn = 1 - self.turn

    def scores(self):
        if self.stones:
            return [0, 0]
        return [-1, 1] if self.turn == 0 else [1, -1]
