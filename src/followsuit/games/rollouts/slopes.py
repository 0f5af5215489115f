"""One group's part of the linearised closed loop, taken from its traced equations."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.affine import affine_rows
from followsuit.engine.tape import keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.trace import Channel, Fold
from followsuit.parameters import Array
from followsuit.simulation.loops.folding import Folding


class Matrices(NamedTuple):
    """Slopes, as symbols or as numbers with the batch first.

    All but g have a column for each state, and then for each row of each round's Σ_j a_ij m_j. A physical
    coupling is a last round, on its own graph.
    """

    drift: Any
    """Of the state's rate, at a fixed input."""
    g: Any
    """Of the state's rate, in the input."""
    input: Any
    error: Any
    """Of the true local error."""
    message: Any
    """Of what the agent sends."""
    heard: Any
    """Of what a policy feeds back."""


class Slopes:
    """`entries` are the distinct expressions in the `Matrices`, which a rollout records."""

    def __init__(self, matrices: Matrices, rounds: Sequence[int]) -> None:
        self.states = matrices.drift.size1()
        self.rounds = [slice(*ends) for ends in pairwise(np.cumsum([0, *rounds]).tolist())]
        """The rows of each round's message."""
        sparse = [ca.sparsify(matrix) for matrix in matrices]
        values = ca.cse(stack(*(SX(value) for matrix in sparse for value in matrix.nonzeros())))
        pairs = list(zip(keys(values), values.nonzeros(), strict=True))
        varying = {key: value for key, value in pairs if not value.is_constant()}
        constants = {key: float(value) for key, value in pairs if value.is_constant()}
        places = {key: place for place, key in enumerate([*varying, *constants])}
        self.entries, self._constants = stack(*map(SX, varying.values())), list(constants.values())
        cuts = np.cumsum([matrix.nnz() for matrix in sparse])[:-1]
        self._sources = np.split(np.array([places[key] for key, _ in pairs], dtype=int), cuts)
        self._patterns = [matrix.sparsity() for matrix in sparse]

    def symbols(self, entries: SX) -> Matrices:
        values = stack(entries, *map(SX, self._constants))
        found = zip(self._patterns, self._sources, strict=True)
        return Matrices(*(SX(pattern, values[rows.tolist(), 0]) for pattern, rows in found))

    def numbers(self, entries: Array) -> Matrices:
        """From (batch, entry)."""
        values, found = np.hstack([entries, np.tile(self._constants, (len(entries), 1))]), []
        for pattern, sources in zip(self._patterns, self._sources, strict=True):
            found.append(np.zeros((len(entries), *pattern.shape)))
            found[-1][:, pattern.row(), pattern.get_col()] = values[:, sources]
        return Matrices(*found)

    def closed(self, message: Array, state: Array, weights: Sequence[Array]) -> Array:
        """The slopes of all columns from the `state`'s, if neighbours send `weights` times the same."""
        for rows, weight in zip(self.rounds, weights, strict=True):
            sent = message[:, rows, : state.shape[1]] @ state
            state = np.concatenate([state, weight * sent], axis=1)
        return state


def through_edges(
    values: SX, x: SX, folding: Folding, sent: Sequence[Channel], pinning: SX, leader: Collection[str]
) -> SX:
    """The slopes of `values` in x and in the weighted sums of the channels that are `sent`.

    The leader takes part in the channels named in `leader`.
    """
    known, columns = x, x.numel() + sum(channel.value.numel() for channel in sent)
    chain, edges = SX.eye(columns)[: x.numel(), :], stack(*(c.symbols() for c in folding.channels))
    for fold in sorted(folding.folds, key=lambda fold: fold.round):
        if not (own := [channel for channel in sent if channel.name in fold.channels]):
            continue  # What the leader alone says does not depend on the agents.
        weights, size = stack(*(channel.weight for channel in own)), fold.result.numel()
        given = stack(fold.result, weights)
        term = ca.substitute(fold.step, given, stack(SX.zeros(size), SX.ones(len(own))))
        on_own = ca.jacobian(term, known)
        on_heard = ca.horzcat(SX(size, x.numel()), ca.jacobian(term, stack(*(c.heard for c in sent))))
        unweighted = ca.substitute(fold.step, weights, SX.zeros(len(own))) - fold.result
        summed = all(affine_rows(fold.step, given)) and ca.sparsify(unweighted).is_zero()
        if not summed or ca.depends_on(ca.horzcat(on_own, on_heard), edges):
            refuse_law()
        total = folding.trace.degree - (0 if set(fold.channels) <= set(leader) else pinning)
        slopes = (total * on_own + ca.jacobian(fold.start, known)) @ chain + on_heard
        known, chain = stack(known, fold.result), ca.vertcat(chain, slopes)
    return ca.jacobian(values, known) @ chain


def through_coupling(matrices: Matrices, on_terms: SX, x: SX, folding: Folding) -> Matrices:
    """Adds the coupling as a round, in which every edge is taken to be the agent's mean edge.

    That is exact for terms that are linear in the weight and in what is sent, as springs and sines are.
    """
    (channel,), (fold,), size = folding.channels, folding.folds, folding.channels[0].heard.numel()
    sums, weight = folding.table.field(2 + size), channel.weight
    step = sums + ca.if_else(weight != 0, stack(SX(1), weight, weight * channel.heard), 0)
    folding.folds.append(Fold(sums, SX.zeros(sums.shape), step, 0, fold.channels))
    edges, total = ca.fmax(sums[0], 1), ca.if_else(sums[1] != 0, sums[1], 1)
    mean = stack(SX.zeros(fold.result.shape), total / edges, sums[2:, 0] / total)
    terms = sums[0] * ca.substitute(fold.step, stack(fold.result, weight, channel.heard), mean)
    between = matrices.drift.size2() - x.numel()

    def slopes(values: SX) -> SX:
        return ca.horzcat(
            ca.jacobian(values, x), SX(values.numel(), between), ca.jacobian(values, sums[2:, 0])
        )

    wide = Matrices(*(ca.horzcat(matrix, SX(matrix.size1(), size)) for matrix in matrices))
    message = ca.vertcat(wide.message, slopes(channel.value))
    return wide._replace(drift=wide.drift + on_terms @ slopes(terms), g=matrices.g, message=message)


def refuse_law() -> NoReturn:
    raise ScenarioError(
        "controller",
        "A best response needs static feedback, and this law has memory, ticks or edge functions of its own.",
        "Verify a law of the time, the agent's state and weighted sums of messages, such as lqr or fadp.",
    )
