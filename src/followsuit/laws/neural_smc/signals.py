"""Small pieces of signal processing that the parts share."""

from typing import NamedTuple

import casadi as ca
from casadi import SX

from followsuit.laws.agent import Agent


class JointMotion(NamedTuple):
    """A value for each joint, with its first two derivatives."""

    position: SX
    velocity: SX
    acceleration: SX

    def chosen(self, condition: SX, other: "JointMotion") -> "JointMotion":
        """This motion if the condition holds, and else the other."""
        return JointMotion(*(ca.if_else(condition, a, b) for a, b in zip(self, other, strict=True)))

    @classmethod
    def at_rest(cls, position: SX) -> "JointMotion":
        return cls(position, SX.zeros(position.shape), SX.zeros(position.shape))


class LoadTorques(NamedTuple):
    """The torques that bear an arm's share of a carried object."""

    moving: SX | float = 0.0
    at_rest: SX | float = 0.0


def low_pass(agent: Agent, name: str, value: SX, rate: SX | float) -> SX:
    """A first-order filter that starts at zero, with its pole at `rate` (rad/s)."""
    last = agent.memory(name, SX.zeros(value.shape))
    filtered = last + ca.fmin(rate * agent.dt, 1) * (value - last)
    agent.update(name, filtered)
    return filtered


def duration(agent: Agent, name: str, condition: SX) -> SX:
    """Seconds for which the condition has held, less those for which it has not since. Never below zero."""
    seconds = ca.fmax(agent.memory(name) + (2 * condition - 1) * agent.dt, 0)
    agent.update(name, seconds)
    return seconds
