"""Each agent's own Riccati gain."""

import contextlib
from functools import partial

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed, pack
from followsuit.engine.points import Points
from followsuit.engine.tape import column
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law, require_state_outputs
from followsuit.laws.riccati import care, check_stabilisable, many_roots
from followsuit.options import Options
from followsuit.parameters import Array, Parameters, PerAgent, rows
from followsuit.plants.plant import Plant
from followsuit.plants.structure import traced


class Lqr(Options, Law):
    """u_i = -K_i e_i, with K_i = R⁻¹ (h_i B_i)ᵀ P_i and P_i = CARE(A_i, h_i B_i, Q, R).

    h_i = l_ii + b_i, and A_i and B_i linearise the agent's model at the origin with no input, or at the
    leader's start if the model is not defined at the origin. Q and R are the scenario's cost.
    Each gain ignores what the neighbours do, so the network as a whole need not be stable.
    """

    def parameters(self, design: Design) -> Parameters:
        require_state_outputs(design.plant)
        A, B = _linearise(design)
        B = B * design.graph.degree[design.agents, None, None]
        Q, R = design.cost.Q, design.cost.R
        P = many_roots(A, B, Q, R).copy()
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


def _linearise(design: Design) -> tuple[Array, Array]:
    """A and B, each (agent, state, ...)."""
    plant, agents, n = design.plant, len(design.agents), len(design.plant.states)
    shapes = tuple((name, rows(value).shape[1:]) for name, value in plant.parameters.items())
    evaluate, _ = traced(partial(_slopes, shapes), [plant], ("slopes", shapes))
    values = pack(plant.parameters, agents)
    for point in (partial(np.zeros, n), design.leader.start):
        found = evaluate(agents, point()[:, None], np.zeros((len(plant.inputs), 1)), values)
        if np.isfinite(found).all():
            found = found[n:].T.reshape(agents, n, -1)
            return found[:, :, :n], found[:, :, n:]
    cause = "The plant has no linearisation at the origin, nor at the leader's start."
    raise ScenarioError("controller.kind", cause, 'Use "linear" with a gain of your own.')


def _slopes(shapes: tuple, plant: Plant) -> Points:
    """(x, u, parameters) -> the model's rate, then its slopes in x and u, row by row."""
    p = Packed({name: np.zeros(shape) for name, shape in shapes}, sparse=False)
    x, u = SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
    rate = plant.disturbed(SX(0), x, u, p.symbols)
    return Points([x, u, p.vector], column([rate, column(ca.jacobian(rate, ca.vertcat(x, u)))]))
