"""From a table to one that tells more cards apart."""

import numpy as np

from sparring.core.arrays import Array, ragged_indices
from sparring.games.poker import cards
from sparring.games.poker.rules import Rules
from sparring.learners.cfr.buckets import classify
from sparring.learners.cfr.layout import Layout
from sparring.learners.cfr.states import STREET

_BOARDS = 300


def refined(rules: Rules, coarse: Layout, fine: Layout, table: Array) -> Array:
    """Sums over visits, in the cells of `fine`. Each has a share of the coarse cell in which most
    of its holdings lie. The betting is the same in both."""
    found, edges = np.empty(fine.cell_ends[-1], np.float32), np.diff(fine.graph.first_edge)
    old_buckets, new_buckets = (_sampled_buckets(rules, layout) for layout in (coarse, fine))
    for street in range(rules["streets"]):
        sizes = [(e.deck.textures[street], e.deck.buckets[street]) for e in (coarse, fine)]
        (old_textures, old_width), (textures, width) = sizes
        together = np.zeros((width, old_width))
        np.add.at(together, (new_buckets[:, street], old_buckets[:, street]), 1)
        # A bucket that the sample never filled is taken to be like the one before it.
        filled = np.maximum.accumulate(np.arange(width) * together.any(axis=1))
        bucket_of = together.argmax(axis=1)[filled]
        states = np.flatnonzero(fine.graph.keys[:, STREET] == street)
        edge, states = ragged_indices(0 * states, edges[states]), states.repeat(edges[states])
        share = np.float32(old_textures * old_width / (textures * width))
        for texture in range(textures):
            old_texture = (2 * texture + 1) * old_textures // (2 * textures)
            old = coarse.first_cell[states] + (old_texture * edges[states] + edge) * old_width
            new = fine.first_cell[states] + (texture * edges[states] + edge) * width
            found[new[:, None] + np.arange(width)] = share * table[old[:, None] + bucket_of]
    return found


def _sampled_buckets(rules: Rules, layout: Layout) -> Array:
    """[boards, streets, all holes], on the same boards for every layout."""
    holes = cards.all_holes(rules)
    boards = cards.deal(rules, _BOARDS, 0)[:, 2 * holes.shape[1] :].copy()
    return classify(rules, layout.deck, np.tile(holes, (_BOARDS, 1, 1)), boards, 0)[1]
