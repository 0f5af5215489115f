"""Laws that use functions on edges, for the simulator's and the nodes' tests."""

import casadi as ca
import numpy as np
from networks import EDGES

import followsuit as fs

STARTS = np.array([1.0, -0.8, 0.3, 2.0, -1.5])


class Phases(fs.Law):
    def control(self, agent):
        edge = agent.hear(agent.x, leader=lambda leader: leader())
        return edge.sum(edge.weight * ca.sin(edge.value - agent.x))


class AdaptiveEdges(fs.Law):
    def control(self, agent):
        edge = agent.hear(agent.x, leader=lambda leader: leader())
        gain = edge.memory("gain", 0.1)
        edge.rate("gain", (edge.value - agent.x) ** 2)
        return edge.sum(gain * (edge.value - agent.x))


class Triggered(fs.Law):
    def control(self, agent):
        edge = agent.hear(agent.x, lambda leader: leader(), when=lambda last: ca.fabs(agent.x - last) > 0.05)
        return edge.sum(edge.weight * (edge.value - edge.sent))


def integrators(law, **tables):
    """x' = u on an asymmetric weighted graph, with the leader at 0.5."""
    simulation = {"duration": 4.0, "tolerance": 1e-9, **tables.pop("simulation", {})}
    usual = {"graph": {"edges": EDGES}, "leader": {"state": [0.5]}, "agents": {"initial": STARTS}}
    return fs.Scenario(plant=([[0.0]], [[1.0]]), controller=law, simulation=simulation, **usual | tables)
