"""The law of Nguyen Trong and Nguyen Duc, as printed."""

from typing import ClassVar, Literal

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import NonNegativeFloat, PositiveFloat

from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law, require_state_outputs
from followsuit.options import Options
from followsuit.parameters import Array, Parameters
from followsuit.phrases import name_agents
from followsuit.plants.arm import require_arm
from followsuit.plants.joints import per_joint


class NeuralSmcPublished(Options, Law):
    """Equations (17), (18) and (25) of Energies 10(12), 2127, 2017. With e = q - q_d:

        s = e' + Λ1 e + Λ2 ∫e                       Λ2 = 0 on the PD surface
        τ = D (q_d'' - Λ1 e' - Λ2 e) + C (q' - s) + G - K s - γ s/‖s‖ + (1 + η) W σ
        W' = -η s σᵀ,   σ_j = exp(-(s_j - c_j)² / λ_j²)

    The printed σ lacks its square, and C is the Christoffel matrix. Every arm must hear the leader.

    `gain` K (N m s/rad) speeds the approach to s = 0, and `lambda1` (1/s) and `lambda2` (1/s²) the slide
    along it. `switching_gain` γ (N m) rejects larger disturbances, and chatters more. `learning_rate` η
    moves the weights faster. `centres` c and `widths` λ are in rad/s. `mass_scale` multiplies D, C and G.
    """

    sampled: ClassVar[bool] = True

    surface: Literal["pd", "pid"] = "pid"
    gain: NonNegativeFloat | list[NonNegativeFloat] | list[list[float]] = 10.0
    switching_gain: NonNegativeFloat = 2.0
    learning_rate: NonNegativeFloat = 0.1
    lambda1: PositiveFloat | list[PositiveFloat] = 2.0
    lambda2: NonNegativeFloat | list[NonNegativeFloat] = 3.0
    centres: float | list[float] = 0.01
    widths: PositiveFloat | list[PositiveFloat] = 1.0
    initial_weights: float | list[list[float]] = 1.0
    network: bool = True
    mass_scale: NonNegativeFloat = 1.0
    output: Literal["torque", "torque-without-gravity"] | None = None
    """What a deployed node hands to the robot. A simulation always applies the whole torque."""

    def parameters(self, design: Design) -> Parameters:
        require_state_outputs(design.plant)
        n = len(require_arm(design.plant).joints)
        if deaf := (design.agents[design.graph.pinning[design.agents] == 0] + 1).tolist():
            raise ScenarioError(
                "controller.kind",
                f"This law needs an edge from the leader to every arm, and has none to {name_agents(deaf)}.",
                f'Add edges such as [0, {deaf[0]}], or use "neural-smc", which relays the leader.',
            )
        vectors = {
            key: per_joint(getattr(self, key), n, f"controller.{key}")
            for key in ("lambda1", "lambda2", "centres", "widths")
        }
        if isinstance(self.gain, list) and any(isinstance(row, list) for row in self.gain):
            gain = self._matrix("gain", n)
        else:
            gain = np.diag(per_joint(self.gain, n, "controller.gain"))
        return {
            **vectors,
            "gain": gain,
            "initial_weights": self._matrix("initial_weights", n),
            "switching_gain": self.switching_gain,
            "learning_rate": self.learning_rate,
            "mass_scale": self.mass_scale,
        }

    def _matrix(self, key: str, n: int) -> Array:
        value = getattr(self, key)
        if isinstance(value, list) and [len(row) for row in value] != [n] * n:
            raise ScenarioError(f"controller.{key}", f"It is not {n} by {n}.", "Give a row for each joint.")
        return np.full((n, n), value, dtype=float)

    def control(self, agent: Agent) -> SX:
        arm, p = require_arm(agent.plant), agent.parameters
        q, v = ca.vertsplit(agent.x, len(arm.joints))
        e, e_rate = ca.vertsplit(agent.x - agent.offset - agent.leader(), len(arm.joints))
        acceleration = agent.leader(1)[len(arm.joints) :] + agent.offsets(agent.t, 2)[2]

        s, a_r = e_rate + p["lambda1"] * e, acceleration - p["lambda1"] * e_rate
        if self.surface == "pid":
            s, a_r = s + p["lambda2"] * agent.memory("integral", SX.zeros(e.shape)), a_r - p["lambda2"] * e
            agent.rate("integral", e)
        agent.show("surface", s)

        torque = p["mass_scale"] * arm.inverse_dynamics(q, v, v - s, a_r, agent.plant_parameters)
        torque -= p["gain"] @ s + p["switching_gain"] / ca.fmax(ca.norm_2(s), 1e-12) * s
        if self.network:
            sigma = ca.exp(-(((s - p["centres"]) / p["widths"]) ** 2))
            torque += (1 + p["learning_rate"]) * (agent.memory("weights", p["initial_weights"]) @ sigma)
            agent.rate("weights", (-p["learning_rate"] * s) @ sigma.T)
        return torque
