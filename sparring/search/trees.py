"""Search trees in flat arrays, one tree for each game, grown in step.

`edges` is [trees, nodes, 4, actions] and `nodes` is [trees, nodes, 6 + sides], so that what one
choice reads lies together. Node 0 is the root, and simulation s adds node s + 1.

Values and rewards [trees, sides] are backed up as vectors, and each node keeps the mean for the
side that moves there. Two players who alternate need only one column, and a negative discount.
A mover of -k marks a chance node with k equally likely outcomes.
"""

import math

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled, inlined

PRIOR, VISITS, Q, CHILD = range(4)
MEAN, COUNT, MOVER, CARRY, PARENT, ACTION, REWARDS = range(7)
ILLEGAL = -1.0
# In a Gumbel root, values weigh against logits as if the best move had this many more visits.
VISIT_OFFSET = 50.0


@compiled
def plant(
    edges: Array, nodes: Array, logits: Array, values: Array, movers: Array, bounds: Array
) -> None:
    for tree in range(len(edges)):
        value = values[tree, movers[tree]]
        _open_node(edges, nodes, tree, 0, logits, value, movers[tree])
        bounds[tree, 0] = bounds[tree, 1] = value


@compiled
def grow(
    edges: Array,
    nodes: Array,
    bounds: Array,
    root_totals: Array,
    leaves: Array,
    node: int,
    logits: Array,
    values: Array,
    rewards: Array,
    goes_on: Array,
    movers: Array,
    discount: float,
) -> None:
    """Adds `node` below each leaf's parent and action [2, trees], and backs its value up. What
    reaches the root is added to `root_totals` [trees, actions, sides]."""
    sides = values.shape[1]
    backed_up = np.empty(sides)
    for tree in range(len(edges)):
        parent, action = leaves[0, tree], leaves[1, tree]
        carry = discount * goes_on[tree]
        for side in range(sides):
            backed_up[side] = rewards[tree, side] + carry * np.float64(values[tree, side])
        # A certain end is never linked, so that later simulations stop at it too.
        if carry != 0:
            mover = movers[tree]
            _open_node(edges, nodes, tree, node, logits, values[tree, max(mover, 0)], mover)
            for side in range(sides):
                nodes[tree, node, REWARDS + side] = rewards[tree, side]
            nodes[tree, node, CARRY] = carry
            nodes[tree, node, PARENT], nodes[tree, node, ACTION] = parent, action
            edges[tree, parent, CHILD, action] = node
        while True:
            value = backed_up[max(int(nodes[tree, parent, MOVER]), 0)]
            edges[tree, parent, VISITS, action] += 1
            q = edges[tree, parent, Q, action]
            q += (value - q) / edges[tree, parent, VISITS, action]
            edges[tree, parent, Q, action] = q
            bounds[tree, 0], bounds[tree, 1] = min(bounds[tree, 0], q), max(bounds[tree, 1], q)
            nodes[tree, parent, COUNT] += 1
            mean = nodes[tree, parent, MEAN]
            nodes[tree, parent, MEAN] = mean + (value - mean) / nodes[tree, parent, COUNT]
            if parent == 0:
                break
            carry = nodes[tree, parent, CARRY]
            for side in range(sides):
                backed_up[side] = nodes[tree, parent, REWARDS + side] + carry * backed_up[side]
            parent, action = int(nodes[tree, parent, PARENT]), int(nodes[tree, parent, ACTION])
        for side in range(sides):
            root_totals[tree, action, side] += backed_up[side]


@compiled
def descend(
    edges: Array,
    nodes: Array,
    bounds: Array,
    least_span: float,
    rescale: bool,
    exploration: float,
    root_scores: Array,
    due: Array,
    value_scale: float,
    leaves: Array,
) -> None:
    """Writes the parent and action [2, trees] of each tree's next leaf.

    With `root_scores` [trees, actions], the root takes its best move of those with `due` [trees]
    visits. Without (no rows), and below the root, pUCT chooses. A chance node takes its outcomes
    in turn.
    """
    actions = edges.shape[3]
    for tree in range(len(edges)):
        span = max(bounds[tree, 1] - bounds[tree, 0], least_span) if rescale else least_span
        node = 0
        while True:
            best, highest, unvisited = 0, np.float32(-np.inf), nodes[tree, node, MEAN]
            if node == 0 and len(root_scores):
                weight = np.float32((VISIT_OFFSET + due[tree]) * value_scale / span)
                for action in range(root_scores.shape[1]):
                    score = root_scores[tree, action] + weight * edges[tree, 0, Q, action]
                    if edges[tree, 0, VISITS, action] == due[tree] and score > highest:
                        best, highest = action, score
            elif nodes[tree, node, MOVER] < 0:
                best = int(nodes[tree, node, COUNT] - 1) % -int(nodes[tree, node, MOVER])
            else:
                weight = np.float32(exploration * span * math.sqrt(nodes[tree, node, COUNT]))
                for action in range(actions):
                    prior = edges[tree, node, PRIOR, action]
                    visits = edges[tree, node, VISITS, action]
                    q = edges[tree, node, Q, action] if visits else unvisited
                    score = q + weight * prior / (np.float32(1) + visits)
                    if prior >= 0 and score > highest:
                        best, highest = action, score
            child = int(edges[tree, node, CHILD, best])
            if child == 0:
                leaves[0, tree], leaves[1, tree] = node, best
                break
            node = child


@inlined
def _open_node(
    edges: Array, nodes: Array, tree: int, node: int, logits: Array, value: float, mover: int
) -> None:
    actions, highest, total = logits.shape[1], np.float32(-np.inf), np.float32(0)
    for action in range(edges.shape[3]):
        edges[tree, node, PRIOR, action] = ILLEGAL
        edges[tree, node, VISITS, action] = edges[tree, node, Q, action] = 0
        edges[tree, node, CHILD, action] = 0
    for action in range(actions):
        highest = max(highest, logits[tree, action])
    for action in range(actions):
        edges[tree, node, PRIOR, action] = np.exp(logits[tree, action] - highest)
        total += edges[tree, node, PRIOR, action]
    for action in range(actions):
        prior = edges[tree, node, PRIOR, action] / total
        edges[tree, node, PRIOR, action] = prior if logits[tree, action] > -np.inf else ILLEGAL
    nodes[tree, node, MEAN], nodes[tree, node, COUNT], nodes[tree, node, MOVER] = value, 1, mover
