"""What an agent does on a fault, if its law has no stop of its own or has itself broken down."""

import casadi as ca
from casadi import SX

from followsuit.deploy.program import NodeProgram
from followsuit.engine.program import Assign
from followsuit.engine.tape import stack
from followsuit.plants.arm import Arm
from followsuit.simulation.equations import AgentEquations

BRAKE_BANDWIDTH = 10.0
"""ω (rad/s), unless the tick calls for less."""


class Idle:
    """A plant that is not an arm gets zero input. A lost signal keeps its last good value."""

    def __init__(self, node_program: NodeProgram, equations: AgentEquations) -> None:
        self.measurement = equations.trace.measurement
        self.input = SX.zeros(equations.u.numel())
        self.guess = self.measurement
        """What stands in for a signal that is not finite."""

    def watch(self, running: SX, braking: SX) -> list[Assign]:
        """Takes note of this tick's measurement. `running` is 0 until there has been an earlier one."""
        return []


class Brake(Idle):
    """τ = D (-ω² (q - hold) - 2ω q') + C q' + G, by the model, with hold = q + q'/ω at the fault.

    The speed then decays as e^(-ωt). A joint whose measurement is lost is taken to do just that.
    """

    def __init__(self, node_program: NodeProgram, equations: AgentEquations, arm: Arm) -> None:
        super().__init__(node_program, equations)
        self.dt, n = SX(equations.trace.dt), len(arm.joints)
        self.q, self.v, self.hold = q, v, hold = [node_program.table.field(n) for _ in range(3)]
        self.w = w = ca.fmin(BRAKE_BANDWIDTH, 0.1 / self.dt)
        self.input = arm.inverse_dynamics(q, v, v, -w * (w * (q - hold) + 2 * v), equations.p["model"])
        slower = (1 - w * self.dt) * v
        self.guess = stack(q + self.dt * slower, slower)[: self.measurement.numel()]

    def watch(self, running: SX, braking: SX) -> list[Assign]:
        q, v = self.measurement[: self.q.numel()], self.measurement[self.q.numel() :, 0]
        v = v if v.numel() else running * (q - self.q) / self.dt
        hold = ca.if_else(ca.logic_and(running, braking), self.hold, q + v / self.w)
        return [Assign((self.q, q), (self.v, v), (self.hold, hold))]
