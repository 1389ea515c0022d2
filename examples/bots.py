import copy
import math


class Minimax:
    """Alpha-beta search for Kalah, on the difference of the stores. Ties are broken at random."""

    def __init__(self, depth=4):
        self.depth = depth

    def act(self, game, rng):
        player = game.to_move()
        moves = [int(move) for move in rng.permutation(game.legal())]
        return self.search(game, player, self.depth, -math.inf, math.inf, moves)[1]

    def search(self, game, player, depth, alpha, beta, moves=None):
        """The value to `player`, and the best move."""
        if game.to_move() is None:
            return game.scores()[player], None
        if depth == 0:
            return game.pits[7 * player + 6] - game.pits[13 - 7 * player], None
        maximises, best = game.to_move() == player, None
        for move in moves or game.legal():
            child = copy.copy(game)
            child.pits = game.pits.copy()
            child.play(move)
            value = self.search(child, player, depth - 1, alpha, beta)[0]
            if maximises and value > alpha:
                alpha, best = value, move
            elif not maximises and value < beta:
                beta, best = value, move
            if alpha >= beta:
                break
        return alpha if maximises else beta, best
