"""The law: its parts, joined."""

from typing import ClassVar

import casadi as ca
from casadi import SX

from followsuit.engine.tape import stack
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law
from followsuit.laws.neural_smc import checks, defaults, faults
from followsuit.laws.neural_smc.carrying import numbers as carrying
from followsuit.laws.neural_smc.carrying.carrier import Carrier, holds
from followsuit.laws.neural_smc.contact import Contact
from followsuit.laws.neural_smc.governor import Governor
from followsuit.laws.neural_smc.model import ModelTorque
from followsuit.laws.neural_smc.network import NODES, NeuralNetwork
from followsuit.laws.neural_smc.options import NeuralSmcOptions
from followsuit.laws.neural_smc.signals import JointMotion
from followsuit.laws.neural_smc.supervisor import Supervisor
from followsuit.laws.neural_smc.surface import ErrorFilter, Surface
from followsuit.laws.neural_smc.switching import SWITCHING
from followsuit.laws.neural_smc.target import NeighbourShift, for_joints, relayed, tracked_joints
from followsuit.laws.relay import relay
from followsuit.laws.supervision import InputParts
from followsuit.parameters import Parameters
from followsuit.plants.arm import require_arm


class NeuralSmc(NeuralSmcOptions, Law):
    """Passive sliding mode with a learning network, for arms that hear the leader only through each other.

    Each arm turns the relayed leader into a reference r that keeps to its limits. With e = q - r:

        s  = e' + λ e + μ ∫e
        τ  = D(q) (r'' - κ s) + C(q, r') r' + G(q) + B r'' + friction(r') - K s - P e - M switch(s) + Φ w
        w' = -Γ Φᵀ s

    D is the links' inertia and B the rotors'. K, P, M and Γ are diagonal. `gains.py` sets them from the
    bandwidth ω and the drive: for a geared arm κ is zero, and K and P follow its rotors. Φ w is the
    `NeuralNetwork`. With no model, only -κ D(q) s is left of the first five terms. The structure is
    Slotine and Li's. docs/neural-smc.md has the Lyapunov argument. To replace a part, override its method.
    """

    sampled: ClassVar[bool] = True

    def parameters(self, design: Design) -> Parameters:
        if holds(design.plant):
            return carrying.numbers(self, design)
        checks.require_within_limits(design)
        return defaults.numbers(self, design)

    def notes(self, design: Design) -> list[str]:
        return checks.notes(self, design)

    def lag(self) -> float:
        return self.playout

    def control(self, agent: Agent) -> SX:
        supervisor = Supervisor(agent, self.on_fault == "stop-all", slews=bool(self.torque_rate_limit))
        governor = (Carrier if holds(agent.plant) else Governor)(agent, supervisor)
        measured = agent.x[: len(agent.plant.inputs)]
        twist = agent.memory("_twist_of_gears", governor.first_twist)
        q = measured if agent.parameters["compliance"].is_zero() else measured - twist
        error = ErrorFilter(agent, q - governor.position)
        reference = self.reference(agent, governor, q, governor.velocity + error.rate, error.e)
        surface = self.sliding_surface(agent, error.e, error.rate)
        torque = self.torque(agent, governor, q, reference, surface)
        error.advance(*governor.advance(error.e))
        supervisor.declare(stack(governor.position + measured - q, governor.velocity), _pausable(agent))
        return torque

    def reference(self, agent: Agent, governor: Governor, q: SX, v: SX, e: SX) -> JointMotion:
        """What the arm tracks: its place beside the leader, or a place to hold before and after."""
        p, supervisor = agent.parameters, governor.supervisor
        leader = relay(agent, p["playout"] if self.playout else None, p["horizon"], pausable=_pausable(agent))
        if isinstance(governor, Carrier):
            return governor.carry(leader, v, e)
        joints = tracked_joints(require_arm(agent.plant), agent.plant_parameters)
        coupling = NeighbourShift(agent) if self.coupling else None

        # The message is the same whatever the options, so arms with different ones can share a network.
        deviation = (e[joints] + coupling.shift if coupling else e[joints]) * (supervisor.latched == 0)
        neighbours = agent.neighbour_mean(ca.vertcat(supervisor.alarm, deviation))
        supervisor.channel = agent.trace.channels[-1].name
        target = relayed(agent, leader)
        if coupling:
            target = coupling.shifted(target, neighbours[1:])
        target = for_joints(agent, target, joints, q, waiting=ca.logic_not(leader.heard))

        supervisor.stop_for(faults.of_motion(agent, e, v, supervisor.age, supervisor.settled))
        supervisor.stop_for(faults.of_network(agent, leader, neighbours[0] if supervisor.relays else None))
        supervisor.follow_progress(leader.heard, e, governor.position - target.position)
        holding = ca.logic_or(supervisor.stopped, ca.logic_not(leader.heard))
        return governor.follow(governor.hold(holding, q, v).chosen(holding, target), holding, v)

    def torque(self, agent: Agent, governor: Governor, q: SX, reference: JointMotion, surface: Surface) -> SX:
        supervisor = governor.supervisor
        p, s, known, let_go = (
            agent.parameters,
            surface.s,
            self.model == "nominal",
            supervisor.letting_go.begun,
        )
        model = ModelTorque(agent, q, reference, s, governor.load)
        planned, feedback = (
            known * (model.torque + model.coupled),
            model.coupled + p["K"] * s + p["P"] * surface.e,
        )
        nodes, loads = self.hidden(agent, reference.position), known * ca.horzcat(model.links, model.payload)
        network = (
            NeuralNetwork(agent, model.sign, model.velocity, reference.acceleration, nodes, loads)
            if self.network
            else None
        )

        last = agent.memory("_torque", known * model.at_rest)
        extra = last - agent.memory("_planned", known * model.at_rest)
        doubted = (2 - known) * (model.torque + model.coupled)
        contact = Contact(agent, extra, doubted, supervisor.age, let_go)
        learned = ca.if_else(let_go, contact.holding, network.torque if network else 0)
        wanted = planned - feedback - p["M"] * self.switch(agent, s) + learned
        torque = self.limited(agent, wanted, last)

        agent.update("_torque", torque)
        agent.update("_planned", planned)
        governor.beyond = torque - planned
        twist = p["compliance"] * (model.links + model.coupled + governor.load.moving)
        agent.rate(
            "_twist_of_gears", p["bandwidth"] * (twist - agent.trace.memory["_twist_of_gears"].symbols)
        )
        saturated = ca.mmax(ca.fabs(wanted - agent.limited(wanted))) > 0
        slewing = SX(0)
        if self.torque_rate_limit:
            slewing = (
                ca.mmax(ca.fabs(agent.limited(wanted) - torque) - 5 * agent.dt * p["torque_rate_limit"]) > 0
            )
            supervisor.ease_gains(slewing)
        learning = ca.logic_not(supervisor.stopped + saturated + slewing)
        surface.advance(learning, kept=ca.logic_not(let_go))
        if network:
            network.learn(learning * s, surface.small)
        supervisor.watch_torque(
            contact.force(model.jacobian), feedback + p["bandwidth"] * p["M"] * s, saturated
        )
        rate_limit = p["torque_rate_limit"] if self.torque_rate_limit else None
        agent.trace.input_parts = InputParts(known, known * model.friction, rate_limit)
        return torque

    def limited(self, agent: Agent, torque: SX, last: SX) -> SX:
        if self.torque_rate_limit:
            # All joints are slowed alike, because their torques balance each other.
            steps = ca.mmax(ca.fabs(torque - last) / (agent.dt * agent.parameters["torque_rate_limit"]))
            torque = last + (torque - last) / ca.fmax(steps, 1)
        return agent.limited(torque)

    def sliding_surface(self, agent: Agent, e: SX, e_rate: SX) -> Surface:
        return Surface(agent, e, e_rate, integral=self.surface == "pid")

    def switch(self, agent: Agent, s: SX) -> SX:
        """The switching term, as a rate of s."""
        p = agent.parameters
        return SWITCHING[self.switching](agent, s, p["switching_gain"], p["bandwidth"])

    def hidden(self, agent: Agent, q: SX) -> SX:
        """The network's functions of the reference's angles."""
        return NODES[self.features](q, self.nodes, agent.parameters) if self.nodes else SX(0, 1)


def _pausable(agent: Agent) -> bool:
    return not (agent.path and agent.path.follows)
