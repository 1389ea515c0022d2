"""The decoder for play on a CPU, in a few products and two kernels.

`RouterNet.decode` gives the same logits, but passes over each option's units six times.
"""

import numpy as np
import torch

from sparring.core.arrays import Array
from sparring.core.compiled import reordered
from sparring.learners.router.features import FEATURES, SITUATION, DecisionFeatures
from sparring.learners.router.nets import KEY, Encoded, RouterNet


class CpuDecoder:
    def __init__(self, net: RouterNet, encoded: Encoded) -> None:
        inner = {key: each.detach().T.contiguous() for key, each in net.decoder_weights.items()}
        self._context = torch.cat([inner["situation"], inner["pooled"]])
        self._read = inner["read"]
        self._option = inner["option"]
        self._bias = net.read_bias.detach().numpy()
        self._linear = net.taste.detach().numpy()
        self._cities = [each.numpy() for each in encoded[:3]]
        self._pooled = encoded.as_unclaimed, encoded.keys

    def logits(self, decision: DecisionFeatures) -> Array:
        as_here, as_option, keys = self._cities
        pools = torch.from_numpy(decision.pools).chunk(2, dim=2)
        means = map(torch.bmm, pools, self._pooled)
        inputs = torch.cat([torch.from_numpy(decision.situation), *means], dim=2)
        context = inputs @ self._context
        _activate(context.numpy(), as_here, decision.here)
        read = (context @ self._read).numpy()
        hidden = (torch.from_numpy(decision.features) @ self._option).numpy()
        return _option_logits(
            decision, inputs.numpy(), read, self._bias, hidden, as_option, keys, self._linear
        )


@reordered
def _activate(context: Array, as_here: Array, here: Array) -> None:
    for row in range(len(here)):
        for each in range(here.shape[1]):
            point = here[row, each]
            for unit in range(context.shape[2]):
                total = context[row, each, unit] + as_here[row, point, unit]
                context[row, each, unit] = max(total, np.float32(0))


@reordered
def _option_logits(
    decision: DecisionFeatures,
    inputs: Array,
    read: Array,
    bias: Array,
    hidden: Array,
    as_option: Array,
    keys: Array,
    linear: Array,
) -> Array:
    here, _, _, options, features = decision
    logits, units = np.zeros(options.shape, np.float32), hidden.shape[3]
    shift, weigh = np.zeros(units, np.float32), np.zeros(units, np.float32)
    query = np.zeros(KEY, np.float32)
    for row in range(len(here)):
        for each in range(here.shape[1]):
            for unit in range(units):
                shift[unit] = read[row, each, unit] + bias[unit]
            for unit in range(units):
                place = np.uint64(units + unit)
                weigh[unit] = read[row, each, place] + bias[place]
            follow = read[row, each, -2] + bias[-2] + np.float32(0.2)
            avoid = read[row, each, -1] + bias[-1]
            point = here[row, each]
            for index in range(KEY):
                place = np.uint64(2 * units + index)
                theirs = inputs[row, each, SITUATION + KEY + index]
                own = read[row, each, place] + bias[place]
                query[index] = own + follow * keys[row, point, index] - avoid * theirs
            for slot in range(options.shape[2]):
                city, total = options[row, each, slot], np.float32(0)
                if city < 0:
                    continue
                for index in range(KEY):
                    total += query[index] * keys[row, city, index]
                for index in range(FEATURES):
                    total += linear[index] * features[slot, row, each, index]
                for unit in range(units):
                    active = (
                        hidden[slot, row, each, unit] + as_option[row, city, unit] + shift[unit]
                    )
                    total += max(active, np.float32(0)) * weigh[unit]
                logits[row, each, slot] = total
    return logits
