"""The costate dJ_i/dx_i along a rollout, by sweeping the closed loop's adjoint backwards.

With λ_j = dJ_i/dx_j, s_j what agent j hears, and w the time weight:

    ν_j = g_jᵀ λ_j + 2 w R_ij u_j                      dJ_i/du_j
    μ_j = (du_j/ds_j)ᵀ ν_j + 2 w Q e_j (if j = i)      dJ_i/ds_j
    -dλ_j/dt = (df_j/dx_j)ᵀ λ_j + (du_j/dx_j)ᵀ ν_j + Σ_k (ds_k/dx_j)ᵀ μ_k

Only agents on a cycle through i carry its influence back to its cost. Keeping the few on the shortest
cycles makes the work linear in the number of agents.
"""

import functools
from collections.abc import Sequence

import casadi as ca
import numpy as np

from followsuit.engine.machine import Compiled, Machine, aligned
from followsuit.engine.program import Assign, Body, Buffer, Each, If, Load, Program, Store, While
from followsuit.games.rollouts.closed_loop import Slopes
from followsuit.games.rollouts.lanes import EdgeLanes, EdgeSums, item_lanes
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import Stages, TimeGrid
from followsuit.parameters import Array, Indices

CIRCLE = 12
"""The most agents, and the longest cycle, that an adjoint follows."""


class Adjoint:
    """A lane for each start of each pair (i, j), where i is one of `owners` and j is in its circle."""

    def __init__(self, rollouts: Rollouts, owners: Sequence[int]) -> None:
        from scipy import sparse

        game, inputs, n = rollouts.game, rollouts.program.inputs, rollouts.game.states
        self.rollouts, self.owners = rollouts, owners
        circles = _circles(rollouts, owners)
        self.members = np.concatenate(circles)
        self.places = np.concatenate([np.r_[k, [-1] * (len(circle) - 1)] for k, circle in enumerate(circles)])
        backwards = [
            sparse.block_diag([H[c][:, c].T for c in circles], format="csr") for H in rollouts.hearing
        ]
        self._edges = functools.cache(
            lambda count: EdgeLanes.of([*map(sparse.csr_array, backwards)], count, rollouts.width)
        )
        weights = []
        for i, circle in zip(owners, circles, strict=True):
            efforts = game.efforts(i)
            for j in circle:
                R = efforts.get(j, np.zeros((0, 0)))
                padded = np.pad(R, (0, inputs - len(R)))
                weights.append(np.r_[(j == i) * game.cost(i).Q.ravel(), padded.ravel()])
        self.weights = np.transpose(weights)
        self.kernel = _kernel(n, len(rollouts.hearing), inputs)

    def pulls(self, history: Array, grid: TimeGrid) -> Array:
        """g_iᵀ dJ_i/dx_i, as (step, input, owner, start)."""
        rollouts, kernel, count = self.rollouts, self.kernel, history.shape[2] * history.shape[4]
        lanes, edges = len(self.members) * count, self._edges(count)
        machine = Machine(kernel.compiled, {kernel.table: lanes}, {kernel.table: edges.slots})
        passed = aligned(len(rollouts.hearing) * rollouts.game.states, lanes)
        pulls = aligned(grid.steps + 1, rollouts.program.inputs, len(self.owners), count)
        machine.bind(kernel.history, history, rollouts.width)
        machine.bind(kernel.passed, passed, lanes)
        machine.bind(kernel.pulls, pulls, len(self.owners) * count)
        kernel.stages.write(machine, grid)
        kernel.neighbours.write(machine, edges)
        machine.write(kernel.settings, np.c_[[history[0].size, pulls[0].size]])
        machine.write(kernel.history_lane, rollouts.history_lanes(self.members, count))
        machine.write(kernel.pull_lane, item_lanes(self.places, count))
        machine.write(kernel.weights, self.weights.repeat(count, axis=1))
        machine.run("sweep", brief=True)
        return pulls


def _circles(rollouts: Rollouts, owners: Sequence[int]) -> list[Indices]:
    """For each owner, itself and then the agents on the shortest cycles through it."""
    from scipy.sparse.csgraph import dijkstra

    reach = abs(rollouts.hearing[0]) + abs(rollouts.hearing[-1])
    circles = []
    for i in owners:
        out, back = (dijkstra(way, indices=i, unweighted=True, limit=CIRCLE) for way in (reach, reach.T))
        cycle = out + back
        nearest = np.argsort(cycle, kind="stable")[:CIRCLE]
        circles.append(nearest[np.isfinite(cycle[nearest])])
    return circles


class _Kernel:
    """RK4 on the recorded slopes, which are taken as linear in time within a step."""

    def __init__(self, n: int, kinds: int, inputs: int) -> None:
        program = Program()
        self.table = table = program.table()
        self.stages = stages = Stages(program, backwards=True)
        self.history, self.passed, self.pulls = Buffer(), Buffer(), Buffer()
        self.settings, weight = program.hub.field(2), stages.weight
        history_step, pull_step = ca.vertsplit(self.settings)
        self.history_lane, self.pull_lane, self.weights = (table.field(k) for k in (1, 1, n * n + inputs**2))
        Q, R = self.weights[: n * n].reshape((n, n)), self.weights[n * n :].reshape((inputs, inputs))
        self.neighbours = edges = EdgeSums(table, kinds, kinds * n)
        slopes = Slopes(n, kinds * n, inputs)
        later, earlier = table.field(slopes.size), table.field(slopes.size)
        costate, local, heard, passing = (table.field(k) for k in (n, n, n, kinds * n))

        step = stages.steps - stages.index
        now = slopes.split(later + stages.within * (earlier - later))
        pull = now["g"].T @ costate
        through = now["gain"].T @ (pull + 2 * weight * R @ now["u"])
        own = ca.vertcat(2 * weight * Q @ now["heard"][:n], ca.SX((kinds - 1) * n, 1))
        send: Body = [
            Load(later, self.history, self.history_lane + step * history_step, dense=True),
            Load(earlier, self.history, self.history_lane + ca.fmax(step - 1, 0) * history_step, dense=True),
            Assign((local, now["drift"].T @ costate + through[:n]), (passing, through[n:] + own)),
            Store(self.passed, table.position, passing, dense=True),
            If(
                ca.logic_and(stages.first, self.pull_lane >= 0),
                [Store(self.pulls, self.pull_lane + step * pull_step, pull, dense=True)],
            ),
        ]
        term = edges.value.reshape((n, kinds)) @ edges.weights
        receive: Body = [
            *edges.gather(heard, term, self.passed, 0),
            stages.advance(table, costate, local + heard)[1],
        ]
        stage: Body = [stages.timing, Each({table: send}), Each({table: receive}), stages.count()]
        program.entries["sweep"] = [While(stages.index + stages.stage / 4 <= stages.steps, stage)]
        self.compiled = Compiled(program)


_kernel = functools.cache(_Kernel)
