"""The costate dJ_i/dx_i along a rollout, by sweeping the closed loop's adjoint backwards.

With λ_j = dJ_i/dx_j, w the time weight, and s_j the weighted sum of the messages m_k that agent j hears:

    ν_j = g_jᵀ λ_j + 2 w R_ij v_j                              dJ_i/dv_j
    ε_j = 2 w Q e_j if j = i, else 0                           dJ_i/de_j
    μ_j = Σ_k a_kj dJ_i/ds_k                                   dJ_i/dm_j
    dJ_i/dq = (dv_j/dq)ᵀ ν_j + (de_j/dq)ᵀ ε_j + (dm_j/dq)ᵀ μ_j      for each round's s_j, and then x_j
    -dλ_j/dt = (df_j/dx_j)ᵀ λ_j + dJ_i/dx_j

Only agents on a cycle through i carry its influence back to its cost. Keeping the few on the shortest
cycles makes the work linear in the number of agents.
"""

import functools
from collections.abc import Sequence

import casadi as ca
import numpy as np

from followsuit.engine.machine import Compiled, Machine, aligned
from followsuit.engine.program import Assign, Body, Buffer, Each, If, Load, Program, Store, While
from followsuit.engine.tape import stack
from followsuit.games.players import Players
from followsuit.games.rollouts.lanes import EdgeLanes, EdgeSums, item_lanes
from followsuit.games.rollouts.loop import Kept, RolloutLoop
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.slopes import Slopes
from followsuit.games.rollouts.time_grid import StageCounter, TimeGrid
from followsuit.parameters import Array, Indices

CIRCLE = 12
"""The most agents, and the longest cycle, that an adjoint follows."""


class Adjoint:
    """A lane for each start of each pair (i, j), where i is one of `owners` and j is in its circle.

    With `summed`, the cost is the sum of all agents', and the one circle is the whole network.
    """

    def __init__(self, rollouts: Rollouts, owners: Sequence[int], summed: bool = False) -> None:
        from scipy import sparse

        players, inputs = rollouts.players, rollouts.loop.inputs
        self.rollouts, self.owners = rollouts, owners
        circles = [np.arange(players.agents)] if summed else _circles(players, owners)
        self.members, firsts = np.concatenate(circles), np.cumsum([0, *map(len, circles)])
        self.places = self.members if summed else np.full(len(self.members), -1)
        """For each pair, which of the owners its slope is wanted for, or -1."""
        if not summed:
            self.places[firsts[:-1]] = range(len(owners))
        Q = np.zeros((len(self.members), *players.cost(0).Q.shape))
        R = np.zeros((len(self.members), inputs, inputs))
        for k, i in enumerate(owners):
            circle, first = (circles[0], 0) if summed else (circles[k], firsts[k])
            Q[first + np.flatnonzero(circle == i)] += players.cost(i).Q
            for j, effort in players.efforts(i).items():
                R[first + np.flatnonzero(circle == j), : len(effort), : len(effort)] += effort
        self.weights = np.hstack([Q.reshape(len(Q), -1), R.reshape(len(R), -1)]).T

        pairs = [np.flatnonzero(np.isin(self.members, agents)) for agents, _ in rollouts.groups]
        self.pairs = [own for own in pairs if len(own)]
        """For each group that has any."""
        self.kernel = _kernel(rollouts.loop, tuple(len(own) > 0 for own in pairs))
        graphs = [players.adjacency, players.physical][: 1 + rollouts.loop.coupled]
        backwards = [
            sparse.csr_array(sparse.block_diag([graph[c][:, c].T for c in circles])) for graph in graphs
        ]
        self._edges = functools.cache(
            lambda count: [
                EdgeLanes.of([each[own] for each in backwards], count, rollouts.width) for own in self.pairs
            ]
        )

    def gradients(self, history: Array, grid: TimeGrid) -> Array:
        """ν_i = dJ_i/dv_i, as (step, input, owner, start)."""
        rollouts, kernel, count = self.rollouts, self.kernel, len(history) * self.rollouts.width
        laid, lanes = (
            list(zip(kernel.groups, self.pairs, self._edges(count), strict=True)),
            len(self.members),
        )
        machine = Machine(
            kernel.compiled,
            {group.table: len(own) * count for group, own, _ in laid},
            {group.table: edges.slots for group, _, edges in laid},
        )
        found = aligned(grid.steps + 1, rollouts.loop.inputs, len(self.owners), count)
        machine.bind(kernel.history, history, rollouts.width)
        machine.bind(kernel.found, found, len(self.owners) * count)
        for buffer, rows in zip(kernel.passed, rollouts.groups[0][1].rounds, strict=True):
            machine.bind(buffer, aligned(rows.stop - rows.start, lanes * count), lanes * count)
        kernel.stages.write(machine, grid, rollouts.players.discount)
        machine.write(kernel.settings, np.c_[[history[0, 0].size, found[0].size]])
        for group, own, edges in laid:
            group.neighbours.write(machine, edges)
            machine.write(group.lane, item_lanes(own, count))
            machine.write(group.history_lane, rollouts.history_lanes(self.members[own], history))
            machine.write(group.found_lane, item_lanes(self.places[own], count))
            machine.write(group.weights, self.weights[:, own].repeat(count, axis=1))
        machine.run("sweep", brief=True)
        return found


def _circles(players: Players, owners: Sequence[int]) -> list[Indices]:
    """For each owner, itself and then the agents on the shortest cycles through it."""
    from scipy.sparse.csgraph import dijkstra

    ways, circles = (players.influence, players.influence.T.tocsr()), []
    for i in owners:
        cycle = np.add(*(dijkstra(way, indices=i, unweighted=True, limit=CIRCLE) for way in ways))
        nearest = np.argsort(cycle, kind="stable")[:CIRCLE]
        circles.append(nearest[np.isfinite(cycle[nearest])])
    return circles


class _Kernel:
    """RK4 on the recorded slopes, which are taken as linear in time within a step."""

    def __init__(self, loop: RolloutLoop, used: tuple[bool, ...]) -> None:
        self.program, self.loop = Program(), loop
        self.stages = stages = StageCounter(self.program, backwards=True)
        self.history, self.found, self.settings = Buffer(), Buffer(), self.program.hub.field(2)
        slopes = [member.slopes for member, on in zip(loop.members.values(), used, strict=True) if on]
        self.passed = [Buffer() for _ in slopes[0].rounds]
        self.groups = [_GroupAdjoint(self, each) for each in slopes]
        passes = zip(*(group.passes for group in self.groups), strict=True)
        tables = [group.table for group in self.groups]
        stage: Body = [
            stages.timing,
            *(Each(dict(zip(tables, each, strict=True))) for each in passes),
            stages.count(),
        ]
        self.program.entries["sweep"] = [While(stages.index + stages.stage / 4 <= stages.steps, stage)]
        self.compiled = Compiled(self.program, loop.compiled.target)


class _GroupAdjoint:
    def __init__(self, kernel: _Kernel, slopes: Slopes) -> None:
        table = self.table = kernel.program.table()
        stages, rows, inputs = kernel.stages, kernel.loop.rows[Kept.SLOPES], kernel.loop.inputs
        n, errors, first = slopes.states, rows["error"].stop - rows["error"].start, rows["v"].start
        self.lane, self.history_lane, self.found_lane = (table.field() for _ in range(3))
        self.weights, self.neighbours = (
            table.field(errors**2 + inputs**2),
            EdgeSums(table, 1 + kernel.loop.coupled),
        )
        Q, R = (
            self.weights[: errors**2].reshape((errors, -1)),
            self.weights[errors**2 :].reshape((inputs, -1)),
        )
        later, earlier = (table.field(inputs + errors + slopes.entries.numel()) for _ in range(2))
        now = later + stages.within * (earlier - later)
        own, costate = slopes.symbols(now[inputs + errors :, 0]), table.field(n)
        m = own.g.size2()
        gradient = own.g.T @ costate + 2 * stages.weight * R[:m, :m] @ now[:m]
        total = own.input.T @ gradient
        total += own.error.T @ (2 * stages.weight * Q @ now[inputs : inputs + errors])
        total += own.drift.T @ costate
        sums, message = table.field(total.numel()), table.field(own.message.nnz())

        history_step, found_step = ca.vertsplit(kernel.settings)
        step, start = stages.steps - stages.index, self.history_lane + first * kernel.loop.compiled.width
        body: Body = [
            Load(later, kernel.history, start + step * history_step, dense=True),
            Load(earlier, kernel.history, start + ca.fmax(step - 1, 0) * history_step, dense=True),
            Assign((sums, total), (message, stack(*map(ca.SX, own.message.nonzeros())))),
            If(
                ca.logic_and(stages.first, self.found_lane >= 0),
                [Store(kernel.found, self.found_lane + step * found_step, gradient, dense=True)],
            ),
        ]
        self.passes: list[Body] = []
        for sent, buffer in zip(slopes.rounds[::-1], kernel.passed[::-1], strict=True):
            self.passes.append([*body, Store(buffer, self.lane, sums[n:, 0][sent], dense=True)])
            heard, known = table.field(sent.stop - sent.start), n + sent.start
            change = ca.SX(own.message.sparsity(), message)[sent, :known].T @ heard
            body = [
                *self.neighbours.gather(
                    heard, buffer, int(kernel.loop.coupled and sent == slopes.rounds[-1])
                ),
                Assign((sums[:known], sums[:known] + change)),
            ]
        self.passes.append([*body, stages.advance(table, costate, sums[:n])[1]])


_kernel = functools.lru_cache(maxsize=32)(_Kernel)
