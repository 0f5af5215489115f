"""Where an arm should be: the relayed leader, shifted towards neighbours that are held back."""

from casadi import SX

from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import Motion
from followsuit.laws.relay import Reference


def relayed(agent: Agent, leader: Reference) -> Motion:
    """The leader's motion plus the arm's offset. It stands still once the newest sample is too old."""
    p = agent.parameters
    fresh = leader.age - p["playout"] <= p["horizon"]
    return Motion(leader.position, fresh * leader.velocity, fresh * leader.acceleration)


class Coupling:
    """A shift of the target that follows `coupling` times the in-neighbours' mean deviation from theirs.

    It passes through a critically damped filter, whose gain is at most one at every frequency.
    So with `coupling` under one, a shift fades on its way round a cycle, whatever the delay.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.shift = agent.memory("shift", SX.zeros(len(agent.plant.outputs)))
        self.rate = agent.memory("_shift_rate", SX.zeros(len(agent.plant.outputs)))

    def shifted(self, target: Motion, deviation: SX) -> Motion:
        p, h = self.agent.parameters, self.agent.dt
        w = p["bandwidth"]
        acceleration = w * (w * (p["coupling"] * deviation - self.shift) - 2 * self.rate)
        self.agent.update("shift", self.shift + h * (self.rate + h * acceleration / 2))
        self.agent.update("_shift_rate", self.rate + h * acceleration)
        # The acceleration jumps with every message, so the governor is left to find it.
        return Motion(target.position + self.shift, target.velocity + self.rate, target.acceleration)
