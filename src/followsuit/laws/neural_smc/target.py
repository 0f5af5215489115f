"""Where an arm should be: the relayed leader, shifted towards neighbours that are held back."""

import math

import casadi as ca
from casadi import SX

from followsuit.engine.tape import keys
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import JointMotion
from followsuit.laws.relay import Reference
from followsuit.phrases import quote
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.plant import Symbols


def tracked_joints(arm: Arm, p: Symbols) -> list[int]:
    """The joint that each output is."""
    x = SX.sym("x", len(arm.states))
    free = {key: joint for joint, key in enumerate(keys(x[: len(arm.joints)]))}
    found = []
    for name, value in zip(arm.outputs, ca.vertsplit(arm.output(x, p)), strict=True):
        if not value.is_symbolic() or keys(value)[0] not in free:
            raise ScenarioError(
                "plant.outputs",
                f"neural-smc tracks joints, and the output {quote(name)} is not a joint of its own.",
                'Make each output one joint\'s angle, as in { elbow = "q2" }, or choose another law.',
            )
        found.append(free.pop(keys(value)[0]))
    return found


def relayed(agent: Agent, leader: Reference) -> JointMotion:
    """The leader's motion plus the arm's offset. It stands still once the newest sample is too old."""
    p = agent.parameters
    fresh = leader.age - p["playout"] <= p["horizon"]
    return JointMotion(leader.position, fresh * leader.velocity, fresh * leader.acceleration)


def for_joints(agent: Agent, target: JointMotion, joints: list[int], q: SX, waiting: SX) -> JointMotion:
    """The target of the tracked `joints`, with the others held where they start.

    A joint that turns without end goes to the turn that is nearest when the arm has finished `waiting`.
    """
    whole = JointMotion.at_rest(agent.memory("_start", q) if len(joints) < q.numel() else SX.zeros(q.shape))
    whole = JointMotion(*map(SX, whole))
    for part, values in zip(whole, target, strict=True):
        part[joints] = values
    if endless := list(require_arm(agent.plant).continuous):
        nearest = math.tau * ca.floor((q - whole.position)[endless] * (1 / math.tau) + 0.5)
        turns = ca.if_else(
            agent.memory("_waited", 1.0), nearest, agent.memory("_turns", [0.0] * len(endless))
        )
        agent.update("_waited", waiting)
        agent.update("_turns", turns)
        whole.position[endless] += turns
    return whole


class NeighbourShift:
    """A shift of the target that follows `coupling` times the in-neighbours' mean deviation from theirs.

    It passes through a critically damped filter, whose gain is at most one at every frequency.
    So with `coupling` under one, a shift fades on its way round a cycle, whatever the delay.
    """

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.shift = agent.memory("shift", SX.zeros(len(agent.plant.outputs)))
        self.rate = agent.memory("_shift_rate", SX.zeros(len(agent.plant.outputs)))

    def shifted(self, target: JointMotion, deviation: SX) -> JointMotion:
        p, h = self.agent.parameters, self.agent.dt
        w = p["bandwidth"]
        acceleration = w * (w * (p["coupling"] * deviation - self.shift) - 2 * self.rate)
        self.agent.update("shift", self.shift + h * (self.rate + h * acceleration / 2))
        self.agent.update("_shift_rate", self.rate + h * acceleration)
        # The acceleration jumps with every message, so the governor is left to find it.
        return JointMotion(target.position + self.shift, target.velocity + self.rate, target.acceleration)
