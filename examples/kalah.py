import sparring


class Kalah(sparring.TurnGame):
    """Sow the seeds of one of your pits. Whoever stores more of them wins."""

    players = 2
    actions = 6

    def __init__(self, seeds=4, empty_capture=False):
        self.seeds = seeds
        self.empty_capture = empty_capture

    def reset(self, rng):
        # Each player's six pits and store, in the order of sowing.
        self.pits = ([self.seeds] * 6 + [0]) * 2
        self.turn = 0

    def to_move(self):
        return self.turn if any(self.pits[:6]) and any(self.pits[7:13]) else None

    def legal(self):
        return [pit for pit in range(6) if self.pits[7 * self.turn + pit]]

    def observe(self, player):
        return self.pits[7 * player :] + self.pits[: 7 * player]

    def play(self, action):
        pits, first = self.pits, 7 * self.turn
        at, store = first + action, first + 6
        held, pits[at] = pits[at], 0
        while held:
            at = (at + 1) % 14
            if at != (store + 7) % 14:
                pits[at] += 1
                held -= 1
        if first <= at < store and pits[at] == 1 and (pits[12 - at] or self.empty_capture):
            pits[store] += 1 + pits[12 - at]
            pits[at] = pits[12 - at] = 0
        # A last seed in one's own store gives an extra turn.
        if at != store:
            self.turn = 1 - self.turn

    def scores(self):
        if self.to_move() is not None:
            return [0, 0]
        lead = sum(self.pits[:7]) - sum(self.pits[7:])
        return [lead, -lead]

    def action_name(self, action):
        return "abcdef"[action]

    def show(self, player):
        ours, theirs = self.observe(player)[:7], self.observe(1 - player)[:7]
        top, bottom = ("".join(f"{n:3}" for n in row) for row in (theirs[5::-1], ours[:6]))
        return f"   {top}\n{theirs[6]:3}{ours[6]:21}\n   {bottom}\n     a  b  c  d  e  f"
