"""A seeded probing signal, which excites a plant so that a law can learn."""

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field

from followsuit.laws.agent import Agent
from followsuit.laws.law import Design
from followsuit.options import Options
from followsuit.parameters import Parameters, PerAgent

FREQUENCIES = np.geomspace(0.3, 5.9, 6)
"""rad/s"""


class Probing(Options):
    """The mean of six sines on each input. It is smooth in time, so it suits continuous feedback too."""

    amplitude: float = Field(ge=0, description="The most that it adds to an input.")
    until: float | None = Field(default=None, ge=0, description="When it stops, in seconds. Default: never.")

    def parameters(self, design: Design, pace: float = 1.0) -> Parameters:
        """Each agent and input has its own phases, and frequencies up to 15% off `pace` times the usual."""
        shape = design.graph.agents, len(design.plant.inputs), len(FREQUENCIES)
        phases, detuning = np.random.default_rng((design.seed, 24)).uniform(-1, 1, (2, *shape))[
            :, design.agents
        ]
        return {
            "probing_amplitude": self.amplitude,
            "probing_until": 2 * design.duration if self.until is None else self.until,
            "probing_frequencies": PerAgent(pace * FREQUENCIES * (1 + 0.15 * detuning)),
            "probing_phases": PerAgent(np.pi * phases),
        }

    @staticmethod
    def signal(agent: Agent) -> SX:
        p = agent.parameters
        sines = ca.sum2(ca.sin(p["probing_frequencies"] * agent.t + p["probing_phases"]))
        return (agent.t < p["probing_until"]) * p["probing_amplitude"] / len(FREQUENCIES) * sines
