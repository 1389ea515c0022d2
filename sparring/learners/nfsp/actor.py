"""Self-play: each seat plays a hand by the average policy or by the best response."""

from typing import NamedTuple

import numpy as np
import torch

from sparring.core.arrays import Array, distinct_rows, masked_softmax, sample_rows
from sparring.core.learner import Actor, Weights
from sparring.core.play import Log, Seating, play
from sparring.core.policy import Decision, Policy, View, finite_outputs
from sparring.core.records import Batch, list_column
from sparring.core.state import new_seeds
from sparring.games.poker import engine
from sparring.games.poker.betting_features import betting_features
from sparring.games.poker.game import Poker
from sparring.games.poker.records import write_records
from sparring.games.poker.state import Tables
from sparring.learners.nfsp import values
from sparring.learners.nfsp.encoder import IncrementalEncoder
from sparring.learners.nfsp.experience import AVERAGE, EXPLORING, RESPONSE, expected_payoffs
from sparring.learners.nfsp.nets import Net, make_nets
from sparring.learners.nfsp.settings import NfspSettings
from sparring.learning.tensors import gather_parameters, to_device


class Hands(NamedTuple):
    tables: Tables
    policies: Array  # [decisions, actions], hand by hand
    modes: Array  # [decisions]
    codes: Array  # [hands, streets, seats, code width]


class NfspActor(Actor):
    def __init__(self, game: Poker, settings: NfspSettings, device: str = "cpu") -> None:
        self._game = game
        self._settings = settings
        self._average = make_nets(game, settings.net, False, device)
        self._q = make_nets(game, settings.net, True, device)
        self._parameters = gather_parameters([*self._average, *self._q])

    @torch.inference_mode()
    def collect(self, weights: Weights, steps: int, seed: int) -> Batch:
        self._parameters.copy_(to_device(weights.arrays["parameters"], "cpu"))
        count = max(1, round(steps / float(weights.arrays["steps_per_hand"][0])))
        rng, rules = np.random.default_rng(seed), self._game.rules
        responds = rng.random((count, 2)) < self._settings.anticipatory
        tables, policies, modes, codes = self._play(responds, weights.tick, seed, rng)
        modes_column = list_column(modes, tables.state["steps"])
        records = write_records(tables, policies).append_column("modes", [modes_column])
        samples = self._settings.q.all_in_samples
        payoffs = records["payoff_0"].to_numpy()
        if samples:
            payoffs = expected_payoffs(rules, tables.deals, tables.state, samples, seed + 1)
        return Batch(records, weights.tick, {"codes": codes, "payoffs": payoffs})

    def _play(self, responds: Array, tick: int, seed: int, rng: np.random.Generator) -> Hands:
        """`responds` [hands, seats] picks the best response."""
        count, log = len(responds), Log()
        state = self._game.new_state(count)
        state.reset(np.arange(count), new_seeds(rng, count))
        nets = [*self._average, *self._q]
        policy = _Anticipatory(self._game, self._settings, nets, state.tables, responds, tick, rng)
        play(state, Seating.alone(policy, count, 2), rng, log)
        order = log.by_game()
        policies, modes = (log.column(name).take(order, axis=0) for name in ("policy", "mode"))
        return Hands(state.tables, policies, modes, policy.codes.known)


class _Anticipatory(Policy):
    """For hands that begin together at `tables`. Equal histories and holdings go through a net
    once. `nets` are the average policy's, and then as many Q nets."""

    def __init__(
        self,
        game: Poker,
        settings: NfspSettings,
        nets: list[Net],
        tables: Tables,
        responds: Array,
        tick: int,
        rng: np.random.Generator,
    ) -> None:
        self._settings = settings
        self._tables = tables
        self._responds = responds
        self._tick = tick
        self._rng = rng
        self.codes = _CardCodes(game, tables)
        self._first_q = len(nets) // 2
        net_of = responds * self._first_q + np.arange(2) % self._first_q
        self._readers = [
            IncrementalEncoder(net, game.view, tables, net_of == index)
            for index, net in enumerate(nets)
        ]

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        live, epsilon = view.rows, self._settings.epsilon.at(self._tick)
        menus, responding = self._tables.menus(live), self._responds[live, view.seats]
        policy = self._policy(live, int(view.state.steps[live[0]]), menus)
        legal = menus != engine.NO_MOVE
        random = legal / legal.sum(axis=1, keepdims=True, dtype=np.float32)
        exploring = responding & (self._rng.random(len(live)) < epsilon)
        actions = sample_rows(np.where(exploring[:, None], random, policy), noise[:, 0])
        modes = np.where(exploring, EXPLORING, np.where(responding, RESPONSE, AVERAGE))
        played = policy + epsilon * responding[:, None] * (random - policy)
        extras = {"policy": played.astype(np.float32), "mode": modes.astype(np.int8)}
        return Decision(actions[:, None], np.zeros(len(live), np.float32), memory, extras)

    def _policy(self, live: Array, step: int, menus: Array) -> Array:
        """Probabilities [live, actions], each from the net whose turn it is."""
        tables, settings, tick = self._tables, self._settings, self._tick
        rules, histories, codes = tables.rules, tables.histories[live, :step], self.codes.at(live)
        first, node_of = distinct_rows(histories)
        features = betting_features(rules, histories[first], not settings.net.recurrent_units)
        policy = np.empty(menus.shape, np.float32)
        for index, reader in enumerate(self._readers):
            if (found := reader.step(live, features, node_of, codes)) is None:
                continue
            acting, asked, inverse, outputs = found
            outputs = outputs.cpu()
            finite_outputs(outputs.numpy())
            if index < self._first_q:
                answers = masked_softmax(outputs.numpy(), menus[asked] != engine.NO_MOVE)
            else:
                state = tables.state.take(live[asked])
                stakes = values.value_scale(rules, settings, state, menus[asked])
                chips = values.chip_values(outputs, stakes, settings.q)
                answers = values.best_response(rules, chips, stakes, settings.temperature, tick)
            policy[acting] = answers.take(inverse, axis=0)
        return policy


class _CardCodes:
    """Both seats' card codes [tables, streets, seats, width], made once as a street is reached."""

    def __init__(self, game: Poker, tables: Tables) -> None:
        self._view = game.view
        self._tables = tables
        count, size = len(tables.deals), game.rules["hole_cards"]
        self._holes = tables.deals[:, : 2 * size].reshape(count, 2, size)
        self._street = np.full(count, -1)
        self.known = np.zeros((count, game.rules["streets"], 2, game.view.code_width), np.uint8)

    def at(self, live: Array) -> Array:
        streets = self._tables.streets
        if len(new := live[streets[live] != self._street[live]]):
            codes = self._view.codes(self._holes[new], self._tables.boards(new))
            self.known[new, streets[new]] = codes
            self._street[new] = streets[new]
        return self.known[live, streets[live], self._tables.seats[live]]
