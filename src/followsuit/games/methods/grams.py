"""The Gram matrices of the costate fit, from a rollout's history and its costates."""

from collections.abc import Sequence

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.machine import Compiled, Machine, aligned
from followsuit.engine.program import Body, Buffer, Each, Load, Program, Store
from followsuit.games.model import AffineModel
from followsuit.games.regression import Features
from followsuit.games.rollouts.quick_tanh import with_quick_tanh
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.parameters import Array, Indices

SATURATED = 0.3
"""An input at its limit has no slope, and so lacks nothing. It keeps this weight, which damps the step."""


class Grams:
    """For one group. The rows are each network's features, and then what the input lacks of the ideal one,
    -½ R⁻¹ gᵀ λ. All are in units in which an input's cost is its square.

    The kernel has a lane for each sample of one agent.
    """

    def __init__(self, rollouts: Rollouts, model: AffineModel, networks: Sequence[Features]) -> None:
        self.rollouts, self.model, R = rollouts, model, model.group.cost.R
        self.fixed = np.vstack([features.fixed for features in networks])
        program = Program()
        self.table = table = program.table()
        self.history, self.gradients, self.rows = Buffer(), Buffer(), Buffer()
        self.samples = table.field(5)
        t, weight, growth, history_lane, gradient_lane = ca.vertsplit(self.samples)
        self.agent = program.hub.field(2 + len(self.fixed))
        """Where its history and its gradients begin, and then its parameters."""
        seen, gradient = table.field(rollouts.rows["v"].stop), table.field(model.inputs)

        def recorded(name: str, size: int) -> SX:
            return seen[rollouts.rows[name]][:size]

        cuts = np.cumsum([2, *(len(features.fixed) for features in networks)]).tolist()
        x, heard = recorded("x", model.states), recorded("heard", networks[0].function.numel_in(2))
        slopes = [
            features.function(t, x, heard, SX(0, 1), self.agent[first:end])
            for features, first, end in zip(networks, cuts, cuts[1:], strict=False)
        ]
        lacking, counts = np.linalg.inv(-2 * R) @ gradient / growth, SX.ones(model.inputs)
        if model.limited:
            v, least, most = (recorded(name, model.inputs) for name in ("v", "least", "most"))
            free = (least < v) * (v < most)
            lacking, counts = free * lacking, ca.fmax(free, SATURATED)
        rows = ca.vertcat(*slopes, lacking.T) @ (ca.diag(weight * counts) @ np.linalg.cholesky(R))
        self.size = rows.shape[0]
        body: Body = [
            Load(seen, self.history, history_lane + self.agent[0], dense=True),
            Load(gradient, self.gradients, gradient_lane + self.agent[1], dense=True),
            Store(self.rows, table.position, with_quick_tanh(rows), dense=True),
        ]
        program.entries["sample"] = [Each({table: body})]
        self.compiled = Compiled(program)

    def __call__(
        self, history: Array, gradients: Array, steps: Indices, t: Array, weight: Array, growth: Array
    ) -> Array:
        """(agent, row, row), over these steps of each start. The last three broadcast to (step, start)."""
        count, agents, step = gradients.shape[-1], self.model.group.agents, steps[:, None]
        history_lanes = step * history[0, 0].size + self.rollouts.history_lanes(np.arange(1), history)
        gradient_lanes = step * gradients[0].size + np.arange(count)
        machine = Machine(self.compiled, {self.table: gradient_lanes.size})
        samples = np.broadcast_arrays(t, weight, growth, history_lanes, gradient_lanes)
        machine.write(self.samples, np.reshape(samples, (len(samples), -1)))
        rows = aligned(self.size, self.model.inputs * gradient_lanes.size)
        machine.bind(self.history, history, self.rollouts.width)
        machine.bind(self.gradients, gradients, gradients[0, 0].size)
        machine.bind(self.rows, rows, gradient_lanes.size)
        grams = np.empty((len(agents), self.size, self.size))
        numbers = np.vstack([agents * history[0, 0, 0].size, agents * count, self.fixed])
        with np.errstate(all="ignore"):
            for gram, own in zip(grams, numbers.T, strict=True):
                machine.write(self.agent, own[:, None])
                machine.run("sample", brief=True)
                np.matmul(rows, rows.T, out=gram)
        return grams
