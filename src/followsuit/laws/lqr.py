"""Each agent's own Riccati gain."""

import contextlib
from functools import lru_cache

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.batch import Batch
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law
from followsuit.laws.riccati import care, check_stabilisable, many_roots
from followsuit.options import Options
from followsuit.parameters import Array, Parameters, PerAgent, rows


class Lqr(Options, Law):
    """u_i = -K_i e_i, with K_i = R⁻¹ (h_i B_i)ᵀ P_i and P_i = CARE(A_i, h_i B_i, Q, R).

    h_i = l_ii + b_i, and A_i and B_i linearise the agent's model at the origin with no input, or at the
    leader's start if the model is not defined at the origin. Q and R are the scenario's cost.
    Each gain ignores what the neighbours do, so the network as a whole need not be stable.
    """

    def parameters(self, design: Design) -> Parameters:
        A, B = _linearise(design)
        B = B * design.graph.degree[design.agents, None, None]
        Q, R = design.cost.Q, design.cost.R
        P = many_roots(A, B, Q, R)
        for k in np.flatnonzero(np.isnan(P).any(axis=(1, 2))):
            check_stabilisable(A[k], B[k], design.plant.states, "plant")
            with contextlib.suppress(np.linalg.LinAlgError):
                P[k] = care(A[k], B[k], Q, R)
            if np.isnan(P[k]).any():
                cause = f"The Riccati equation of agent {design.agents[k] + 1} has no stabilising root."
                raise ScenarioError("cost.Q", cause, "Give weight to every mode that does not decay.")
        return {"K": PerAgent(np.linalg.solve(R, B.mT @ P))}

    def control(self, agent: Agent) -> SX:
        return -agent.parameters["K"] @ agent.error


@lru_cache(maxsize=16)
def _compiled(serialised: str) -> Batch:
    """Runs that differ only in numbers share one."""
    return Batch(ca.Function.deserialize(serialised))


def _linearise(design: Design) -> tuple[Array, Array]:
    """A and B, each (agent, state, ...)."""
    plant, agents = design.plant, len(design.agents)
    values = {name: rows(value) for name, value in plant.parameters.items()}
    flat = {name: SX.sym(name, value[0].size) for name, value in values.items()}
    p = {name: ca.reshape(flat[name], -1, (*value.shape, 1)[1]).T for name, value in values.items()}
    x, u = SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
    rate = plant.model(SX(0), x, u, p)
    jacobian = ca.substitute(ca.jacobian(rate, ca.vertcat(x, u)), u, SX.zeros(u.shape))
    function = ca.Function("linearise", [x, *flat.values()], [jacobian, ca.substitute(rate, u, 0 * u)])
    evaluate = _compiled(function.serialize())
    numbers = [value.reshape(len(value), -1).T for value in values.values()]
    for point in (np.zeros(x.numel()), design.leader.start()):
        found, drift = evaluate(np.repeat(point[:, None], agents, axis=1), *numbers)
        if np.isfinite(found).all() and np.isfinite(drift).all():
            found = found.T.reshape(agents, x.numel(), -1)
            return found[:, :, : x.numel()], found[:, :, x.numel() :]
    cause = "The plant has no linearisation at the origin, nor at the leader's start."
    raise ScenarioError("controller.kind", cause, 'Use "linear" with a gain of your own.')
