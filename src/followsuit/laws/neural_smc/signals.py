"""Small pieces of signal processing that the parts share."""

from typing import NamedTuple

import casadi as ca
from casadi import SX

from followsuit.laws.agent import Agent


class Motion(NamedTuple):
    """A value for each joint, with its first two derivatives."""

    position: SX
    velocity: SX
    acceleration: SX

    def chosen(self, condition: SX, other: "Motion") -> "Motion":
        """This motion if the condition holds, and else the other."""
        return Motion(*(ca.if_else(condition, a, b) for a, b in zip(self, other, strict=True)))

    @classmethod
    def at_rest(cls, position: SX) -> "Motion":
        return cls(position, SX.zeros(position.shape), SX.zeros(position.shape))


def low_pass(agent: Agent, name: str, value: SX, share: SX) -> SX:
    """A first-order filter that starts at zero and closes `share` of its gap to `value` each tick."""
    last = agent.memory(name, SX.zeros(value.shape))
    filtered = last + share * (value - last)
    agent.update(name, filtered)
    return filtered
