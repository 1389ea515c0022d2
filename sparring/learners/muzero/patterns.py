"""N-tuple features: each pattern of cells indexes a table, which its symmetric images share."""

import numpy as np
import torch
from torch import Tensor, nn

from sparring.games.boards.game import Board


class PatternTables(nn.Module):
    powers: Tensor
    offsets: Tensor

    def __init__(self, board: Board, numbers: int) -> None:
        super().__init__()
        powers, offsets, entries = [], [], 0
        for pattern in board.patterns:
            images = {frozenset(cells): cells for cells in board.cell_maps[:, list(pattern)]}
            for cells in images.values():
                # A cell is a digit in base 3: empty, mine or theirs.
                powers.append(np.zeros((board.rows * board.columns, board.spec.shape[2])))
                powers[-1][cells, :2] = np.outer(3 ** np.arange(len(cells)), [1, 2])
                offsets.append(entries)
            entries += 3 ** len(pattern)
        self.width = len(powers) * numbers
        self._planes = board.spec.shape[2]
        self.table = nn.Parameter(torch.randn(entries, numbers) * 0.01)
        flat = torch.tensor(np.array(powers), dtype=torch.float32).flatten(1).T.contiguous()
        self.register_buffer("powers", flat, persistent=False)
        self.register_buffer("offsets", torch.tensor(offsets).float(), persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        """[n, width], from the first planes of [n, rows, columns, planes]."""
        planes = observations[..., : self._planes].flatten(1)
        # An index has more digits than bfloat16 holds.
        with torch.autocast(planes.device.type, enabled=False):
            index = torch.addmm(self.offsets, planes, self.powers).long()
        # So scaled, an entry learns four times as fast as a weight, as it is seldom read.
        return self.table.index_select(0, index.ravel()).view(-1, self.width) * 4
