"""The graph and its test vectors, which come from Sparring's own policy and are checked."""

import json
import warnings
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch

from sparring.bundles.player import Player
from sparring.core.arrays import Array, Arrays, masked_softmax
from sparring.core.errors import InputError, SparringError
from sparring.core.formats import Format
from sparring.core.play import Seating, play
from sparring.core.policy import Decision, Policy, View, random_actions
from sparring.learners.model_free.policy import NetPolicy
from sparring.onnx_export.graphs import Graph, graph_of
from sparring.search.policy import SearchPolicy

GRAPH, VECTORS = "policy.onnx", "test-vectors.json"
VECTORS_FORMAT = Format("test vectors", 1)
TOLERANCE = 1e-4
_GAMES, _MOST_VECTORS, _MOST_NUMBERS = 4, 64, 500_000


class Onnx(NamedTuple):
    files: dict[str, bytes]
    # By name, the type and shape of each.
    inputs: dict[str, str]
    outputs: dict[str, str]
    greedy: bool


def to_onnx(player: Player) -> Onnx:
    """`player` does not search."""
    try:
        graph = graph_of(player)
    except InputError as error:
        raise InputError(
            f"{player.label} cannot be exported to ONNX: {error}. Export it without --format, or "
            "use sparring serve."
        ) from None
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise InputError("ONNX needs the extra onnx. Install Sparring as '.[onnx]'.")
    inputs, outputs = _test_vectors(player, graph)
    model = _convert(graph, inputs, player.label)
    import onnxruntime

    found = onnxruntime.InferenceSession(model).run(list(outputs), inputs)
    for (name, expected), got in zip(outputs.items(), found, strict=True):
        if not np.allclose(got, expected, rtol=TOLERANCE * (name == "value"), atol=TOLERANCE):
            gap = np.abs(got - expected).max()
            raise SparringError(f"The graph's {name} differs from Sparring's by {gap:.2g}.")
    vectors = {"tolerance": TOLERANCE, "inputs": _listed(inputs), "outputs": _listed(outputs)}
    files = {GRAPH: model, VECTORS: json.dumps(VECTORS_FORMAT.stamp(vectors)).encode()}
    return Onnx(files, _shapes(inputs), _shapes(outputs), graph.greedy)


def _convert(graph: Graph, inputs: Arrays, label: str) -> bytes:
    example = tuple(torch.from_numpy(each[[0, -1, 0]]) for each in inputs.values())
    batch = torch.export.Dim("batch")
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                graph,
                example,
                input_names=graph.inputs,
                output_names=graph.outputs,
                dynamic_shapes=(tuple({0: batch} for _ in example),),
                opset_version=18,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:300]
        raise InputError(f"The net of {label} cannot be exported to ONNX: {cause}") from error
    assert program is not None
    model = program.model_proto
    # They hold stack traces, with the paths of this machine.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]
    return bytes(model.SerializeToString())


class _Recorder(Policy):
    """Plays at random, and notes what `policy` makes of each position."""

    def __init__(self, player: Player, graph: Graph) -> None:
        self._noise, self._spec = player.noise, graph.spec
        self._policy = player.policy("cpu")
        self._net = player.weakened(0, []).policy("cpu")
        self.memory_size = graph.memory_size
        self.rows: list[Arrays] = []

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        spec, net = self._spec, self._net
        row: dict[str, Any] = {"observation": np.float32(view.observations), "legal": view.legal}
        row |= {"memory": memory, "seat": view.seats.astype(np.int64)}
        decision = net.act(view, memory, np.zeros_like(noise))
        if not spec.heads:
            row["action"] = decision.actions.clip(-1, 1)
        elif isinstance(net, NetPolicy) and (net.memory_size or spec.width > 1):
            logits = np.split(net.forward(view, memory)[0], spec.edges[1:-1], axis=1)
            heads = zip(logits, np.split(view.legal, spec.edges[1:-1], axis=1), strict=True)
            row["probabilities"] = np.hstack([self._mixed(*head) for head in heads])
        else:
            row["probabilities"] = self._policy.probabilities(view)
        if isinstance(net, SearchPolicy):
            row["value"] = net.values(view)
        self.rows.append(row | {"next_memory": decision.memory})
        return decision._replace(actions=random_actions(spec, view.legal, noise))

    def _mixed(self, logits: Array, legal: Array) -> Array:
        even = legal / legal.sum(axis=1, keepdims=True)
        return np.asarray((1 - self._noise) * masked_softmax(logits, legal) + self._noise * even)


def _test_vectors(player: Player, graph: Graph) -> tuple[Arrays, Arrays]:
    game, rng, recorder = (
        player.recipe.make_game(),
        np.random.default_rng(0),
        _Recorder(player, graph),
    )
    with game.init(np.arange(_GAMES)) as state:
        play(state, Seating.alone(recorder, _GAMES, game.spec.seats), rng)
    columns = {
        name: np.concatenate([row[name] for row in recorder.rows]) for name in recorder.rows[0]
    }
    count = int(np.clip(_MOST_NUMBERS // game.spec.size, 2, _MOST_VECTORS))
    chosen = np.sort(rng.permutation(len(columns["seat"]))[:count])
    inputs = {name: columns[name][chosen] for name in graph.inputs}
    # A model-free agent never reads its value in play, so torch gives that one.
    with torch.no_grad():
        own = dict(zip(graph.outputs, graph(*map(torch.from_numpy, inputs.values())), strict=True))
    outputs = {n: columns[n][chosen] if n in columns else own[n].numpy() for n in graph.outputs}
    return inputs, {name: each.astype(np.float32) for name, each in outputs.items()}


def _listed(arrays: Arrays) -> dict[str, Any]:
    return {
        name: {"type": each.dtype.name, "dims": each.shape, "data": each.ravel().tolist()}
        for name, each in arrays.items()
    }


def _shapes(arrays: Arrays) -> dict[str, str]:
    return {
        name: f"{each.dtype.name} [{', '.join(['batch', *map(str, each.shape[1:])])}]"
        for name, each in arrays.items()
    }
