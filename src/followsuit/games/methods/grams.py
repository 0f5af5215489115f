"""The Gram matrices of the costate fit, from a rollout's history and its costates."""

from collections.abc import Sequence

import casadi as ca
import numpy as np

from followsuit.engine.machine import Compiled, Machine, aligned
from followsuit.engine.program import Body, Buffer, Each, Load, Program, Store
from followsuit.games.model import Model
from followsuit.games.regression import Features
from followsuit.games.rollouts.quick_tanh import with_quick_tanh
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.parameters import Array, Indices


class Grams:
    """For one group. The rows are each network's features and then the ideal input -½ R⁻¹ gᵀ λ, all in
    units in which an input's cost is its square. The kernel has a lane for each sample of one agent.
    """

    def __init__(self, rollouts: Rollouts, model: Model, networks: Sequence[Features]) -> None:
        self.rollouts, self.model, n = rollouts, model, model.states
        self.fixed = np.vstack([features.fixed for features in networks])
        program = Program()
        self.table = table = program.table()
        self.history, self.pulls, self.rows = Buffer(), Buffer(), Buffer()
        self.samples = table.field(5)
        t, weight, growth, history_lane, pull_lane = ca.vertsplit(self.samples)
        self.agent = program.hub.field(2 + len(self.fixed))
        """Where its history and its pulls begin, and then its parameters."""
        seen, pull = table.field(rollouts.slopes.rows["heard"].stop), table.field(model.inputs)

        cuts = np.cumsum([2, *(len(features.fixed) for features in networks)]).tolist()
        slopes = [
            features.function(t, seen[:n], seen[n:], ca.SX(0, 1), self.agent[first:end])
            for features, first, end in zip(networks, cuts, cuts[1:], strict=False)
        ]
        ideal = np.linalg.inv(-2 * np.linalg.cholesky(model.group.cost.R)) @ pull / growth
        rows = weight * ca.vertcat(*slopes, ideal.T)
        self.size = rows.shape[0]
        body: Body = [
            Load(seen, self.history, history_lane + self.agent[0], dense=True),
            Load(pull, self.pulls, pull_lane + self.agent[1], dense=True),
            Store(self.rows, table.position, with_quick_tanh(rows), dense=True),
        ]
        program.entries["sample"] = [Each({table: body})]
        self.compiled = Compiled(program)

    def __call__(
        self, history: Array, pulls: Array, steps: Indices, t: Array, weight: Array, growth: Array
    ) -> Array:
        """(agent, row, row), over these steps of each start. The last three broadcast to (step, start)."""
        count, agents, step = pulls.shape[-1], self.model.group.agents, steps[:, None]
        history_lanes = step * history[0].size + self.rollouts.history_lanes(np.arange(1), count)
        pull_lanes = step * pulls[0].size + np.arange(count)
        machine = Machine(self.compiled, {self.table: pull_lanes.size})
        samples = np.broadcast_arrays(t, weight, growth, history_lanes, pull_lanes)
        machine.write(self.samples, np.reshape(samples, (len(samples), -1)))
        rows = aligned(self.size, self.model.inputs * pull_lanes.size)
        machine.bind(self.history, history, self.rollouts.width)
        machine.bind(self.pulls, pulls, pulls[0, 0].size)
        machine.bind(self.rows, rows, pull_lanes.size)
        grams = np.empty((len(agents), self.size, self.size))
        numbers = np.vstack([agents * history[0, 0].size, agents * count, self.fixed])
        with np.errstate(all="ignore"):
            for gram, own in zip(grams, numbers.T, strict=True):
                machine.write(self.agent, own[:, None])
                machine.run("sample", brief=True)
                np.matmul(rows, rows.T, out=gram)
        return grams
