"""The law: its parts, joined."""

from collections.abc import Mapping
from typing import ClassVar

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import clip, reciprocal
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law, require_state_outputs
from followsuit.laws.neural_smc import checks, defaults
from followsuit.laws.neural_smc.features import NODES
from followsuit.laws.neural_smc.governor import Governor
from followsuit.laws.neural_smc.models import MODELS
from followsuit.laws.neural_smc.network import Network
from followsuit.laws.neural_smc.options import NeuralSmcOptions
from followsuit.laws.neural_smc.signals import Motion
from followsuit.laws.neural_smc.supervisor import Supervisor
from followsuit.laws.neural_smc.surface import Surface, filtered_error
from followsuit.laws.neural_smc.switching import SWITCHING
from followsuit.laws.neural_smc.target import Coupling, relayed
from followsuit.laws.relay import relay
from followsuit.parameters import Array, Parameters


class NeuralSmc(NeuralSmcOptions, Law):
    """Sliding mode with a learning network, for arms that hear the leader only through each other.

    Each arm turns the relayed leader into a reference r that keeps to its limits. With e = q - r:

        s = e' + 0.4ω e + 0.02ω² ∫e
        a = r'' - 0.4ω e' - 0.02ω² e - 0.3ω s
        τ = D a + C q' + G + friction - M (k ω s + switch(s)) + W φ(q, r', a)

    M is the least inertia of each joint, and with no model the first four terms are M a. The network W φ
    learns the rest, errors in D included. It develops the law of Nguyen Trong and Nguyen Duc, and has no
    stability proof. To replace a part, override its method.
    """

    sampled: ClassVar[bool] = True

    def parameters(self, design: Design) -> Parameters:
        require_state_outputs(design.plant)
        checks.require_within_limits(design)
        return defaults.numbers(self, design)

    def notes(self, design: Design) -> list[str]:
        return checks.notes(self, design)

    def remarks(self, time: Array, signals: Mapping[str, Array]) -> list[str]:
        return checks.stops(time, signals.get("status"))

    def lag(self) -> float:
        return self.playout

    def control(self, agent: Agent) -> SX:
        q, governor = agent.x[: len(agent.plant.outputs)], Governor(agent)
        e, e_rate = filtered_error(agent, q - governor.position)
        v = governor.velocity + e_rate
        reference = self.reference(agent, governor, q, v, e)
        return self.torque(agent, q, v, reference, self.sliding_surface(agent, e, e_rate))

    def reference(self, agent: Agent, governor: Governor, q: SX, v: SX, e: SX) -> Motion:
        """What the arm tracks: its place beside the leader, or a place to hold before and after."""
        p = agent.parameters
        leader = relay(agent, p["playout"] if self.playout else None, p["horizon"])
        supervisor = Supervisor(agent, relays=self.on_fault == "stop-all")
        coupling = Coupling(agent) if self.coupling else None

        # The message is the same whatever the options, so arms with different ones can share a network.
        deviation = (e + coupling.shift if coupling else e) * (supervisor.latched == 0)
        neighbours = agent.neighbour_mean(ca.vertcat(supervisor.alarm, deviation))
        target = relayed(agent, leader)
        if coupling:
            target = coupling.shifted(target, neighbours[1:])

        stopped = supervisor.stopped(leader, e, governor.position - target.position, alarmed=neighbours[0])
        holding = ca.logic_or(stopped, ca.logic_not(leader.heard))
        return governor.follow(supervisor.hold(holding, governor, q, v).chosen(holding, target), holding)

    def torque(self, agent: Agent, q: SX, v: SX, reference: Motion, surface: Surface) -> SX:
        s, w, M = surface.s, agent.parameters["bandwidth"], agent.parameters["least_inertia"]
        model = MODELS[self.model](agent, q, v, reference)
        # A large demand on one joint would saturate those coupled to it, so the excess acts joint by joint.
        feedback = surface.sliding - 0.3 * w * s
        coupled = clip(feedback, model.reach)
        a = reference.acceleration + coupled
        direct = feedback - coupled - model.gain * w * s - self.switch(agent, s)
        wanted = model.torque(a, v - s) + M * direct
        if self.network:
            nodes = self.hidden(agent, q)
            network = Network(agent, model, model.features(nodes, a))
            wanted += network.torque

        last = agent.memory("_torque", model.at_rest)
        torque = self.limited(agent, wanted, last)
        agent.update("_torque", torque)
        unsaturated = ca.mmax(ca.fabs(wanted - torque)) < 1e-9
        surface.advance(unsaturated)
        if self.network:
            measured = (v - agent.memory("_last_velocity", agent.x[q.numel() :])) * reciprocal(agent.dt)
            agent.update("_last_velocity", v)
            # Feedback biases the demanded acceleration one way, and noise the measured one the other way.
            seen = model.features(nodes, a).halfway(model.features(nodes, measured))
            network.learn(last - model.torque(measured, v), seen, unsaturated * s)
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
        """The network's functions of the angles."""
        return NODES[self.features](q, self.nodes, agent.parameters) if self.nodes else SX(0, 1)
