"""The kinds of net that a recipe can name."""

from collections.abc import Callable

from sparring.core.copyable import Positions
from sparring.learners.muzero.graph_net import GraphNet
from sparring.learners.muzero.mlp import Mlp
from sparring.learners.muzero.net import Net
from sparring.learners.muzero.resnet import ResNet
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.learning.tensors import seeded

_KINDS: dict[str, Callable[[Positions, MuZeroSettings], Net]] = {
    "mlp": Mlp,
    "resnet": ResNet,
    "graph": GraphNet,
}


def make_net(positions: Positions, settings: MuZeroSettings, seed: int, device: str) -> Net:
    return seeded(lambda: _KINDS[settings.net.kind](positions, settings), seed, device)
