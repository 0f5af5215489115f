"""A robot that exists only as numbers, with the scenario's sensors and actuators."""

from abc import ABC, abstractmethod
from collections import deque

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.deploy.follower import Follower
from followsuit.deploy.layout import NodeLayout
from followsuit.deploy.node import Node
from followsuit.deploy.program import GIVEN, NodeProgram
from followsuit.engine.arithmetic import clip
from followsuit.engine.integration.stepper import Stepper, Stiffness
from followsuit.engine.program import Assign, Each, Store
from followsuit.engine.tape import stack
from followsuit.errors import DivergenceError, ScenarioError
from followsuit.network.conditions import Sensors
from followsuit.parameters import Array
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.plant import LIMITS
from followsuit.plants.tool import Tool, turned
from followsuit.simulation.loops.instruments import Lag, process_noise

CREEP = 0.02
"""The speed (rad/s) from which a robot that cancels friction cancels all of it."""


class Simulated(ABC):
    """`write` moves it on a tick from `time`. `state` is its true state, and `input` the command in force.

    It takes the node's `output`: it adds what the node leaves to it, or is a position servo with no error.
    """

    def __init__(self, node: Node, state: Array | None = None) -> None:
        node_layout = self.node_layout = node.node_layout
        if node_layout.system.coupling:
            cause = "A simulated robot moves alone, so it would not feel the coupling."
            raise ScenarioError("coupling", cause, "Use `simulate`, or run the nodes on the real plants.")
        self.plant = node_layout.system.plant_of(node_layout.number)
        self.output, self.time = node.output, 0.0
        start = node_layout.system.initial[node_layout.number - 1] if state is None else state
        self.state = np.array(start[: len(self.plant.states)], dtype=float)
        if len(self.state) < len(self.plant.states):
            self.state = self.plant.whole_state(self.state[None])[0]
        x = SX.sym("x", len(self.state))
        measured = self.plant.measure(x, self.plant.constants())
        self._measure = (
            None if ca.is_equal(measured, x[: measured.numel()]) else ca.Function("y", [x], [measured])
        )
        self.input = np.zeros(len(self.plant.inputs))
        self._wrench = (
            _wrist_sensor(require_arm(self.plant), x) if node_layout.equations.trace.wrench.numel() else None
        )
        self._measured, self._sensors = (
            node_layout.equations.trace.measurement.numel(),
            node_layout.system.sensors or Sensors(),
        )
        self._random = np.random.default_rng([node_layout.system.settings.seed, node_layout.number])
        self._commands = deque[Array](maxlen=1 + node_layout.setup.timing.latency)
        self._added = self._left_to_it(node, x)

    def _left_to_it(self, node: Node, x: SX) -> ca.Function | None:
        """The torque that it adds at a state, against gravity and the friction that the node knows."""
        handover = node.node_program.handover if isinstance(node.node_program, Follower) else None
        adds_gravity = self.output == "torque-without-gravity"
        if not handover or not (adds_gravity or handover.leaves_friction):
            return None
        arm, model = require_arm(self.plant), self.node_layout.group.model
        n, torque = len(arm.joints), SX.zeros(len(arm.joints))
        if adds_gravity:
            torque += arm.gravity_torque(x[:n], arm.constants())
        if handover.leaves_friction:
            viscous, coulomb = (np.minimum(arm.value(k), model.value(k)) for k in ("viscous", "coulomb"))
            torque += viscous * x[-n:] + coulomb * clip(x[-n:] / CREEP, 1)
        return ca.Function("added", [x], [torque])

    def read(self) -> Array:
        state = self._measure(self.state).nonzeros() if self._measure else self.state
        value, sensors = np.array(state[: self._measured]), self._sensors
        if sensors.noise:
            value += self._random.normal(0, sensors.noise, self._measured)
        if step := sensors.encoder_step:
            value = step * np.floor(value / step + 0.5)
        if self._wrench:
            return np.append(
                value, self._random.normal(self._wrench(self.state).nonzeros(), sensors.wrench_noise)
            )
        return value

    def write(self, command: Array) -> None:
        self._commands.append(np.array(command, dtype=float))
        command, q = self._commands[0], self.state[: self.plant.encoded]
        if self.output == "reference":
            motion = [command, (command - q) / self.node_layout.dt]
            self.state = np.resize(motion, len(self.state))  # Rotors too.
        else:
            self.input = command + self._added(self.state).nonzeros() if self._added else command
            if LIMITS in self.plant.parameters:
                self.input = self.input.clip(*self.plant.value(LIMITS).T)
            if (state := self.advance()) is None:
                message = (
                    f"Agent {self.node_layout.number} diverged at t = {self.time:.6g} s. Check the gains."
                )
                raise DivergenceError(message, self.node_layout.number, self.time)
            self.state = state
        self.time += self.node_layout.dt

    @abstractmethod
    def advance(self) -> Array | None:
        """The state a tick later, under `input`. None if it has blown up."""


def _wrist_sensor(arm: Arm, x: SX) -> ca.Function:
    """Of an arm that is simulated alone, and so feels just its share of the object's weight."""
    tool = Tool(arm, x[: len(arm.joints)], arm.constants())
    return ca.Function("wrench", [x], [turned(tool.rotation.T, tool.weight())])


class _PlantStep(NodeProgram):
    """One tick of the plant's own equations, by the simulator's integrator."""

    def __init__(self, node_layout: NodeLayout) -> None:
        super().__init__(node_layout)
        equations, table, clock = node_layout.equations, self.table, self.clock
        self.adopt_parameters(node_layout)
        t, point, u = (table.adopt(symbols) for symbols in (equations.t, equations.x, equations.u))
        x = table.field(point.numel())
        given, take = self.take(x.numel() + u.numel())
        lag, started = (
            Lag(self.wiring, table, equations) if node_layout.setup.timing.lag else None,
            table.field(),
        )
        rate = lag.rate if lag else equations.rate
        if equations.grip:
            rate = ca.substitute(rate, equations.terms, equations.grip.resting)
        # Ready for stiffness from the start: to compile for it during a run in real time would stall that.
        stepper = Stepper(
            table, x, t, point, rate, clock.accuracy, clock.dt, Stiffness.TREAT, equations.least_scales
        )
        number, tick = self.own(lambda node_layout: node_layout.number), ca.floor(self.t / clock.dt + 0.5)
        body = [
            *take,
            Assign((stack(x, u), given), (stepper.now, self.t), (stepper.end, self.t + clock.dt)),
            *process_noise(table, equations, clock, number, tick),
            *([*lag.begin(self.t, clock.dt, started), Assign((started, 1))] if lag else []),
            stepper.advance,
            Store(self.port("result", 1 + x.numel()), 0, stack(stepper.breakdown, x)),
        ]
        self.program.entries["step"] = [Each({table: body})]


class SimulatedPlant(Simulated):
    """The scenario's plant, as `simulate` moves it."""

    def __init__(self, node: Node, state: Array | None = None) -> None:
        super().__init__(node, state)
        motion = node.deployment.shared(
            ("motion", self.node_layout.index), lambda: _PlantStep(self.node_layout)
        )
        self._machine = motion.machine(self.node_layout)
        self._given, self._result = (
            self._machine.buffers[motion.ports[name]] for name in ("given", "result")
        )
        self._run = self._machine.bare("step")

    def advance(self) -> Array | None:
        self._given[0] = self.time
        np.concatenate([self.state, self.input], out=self._given[len(GIVEN) :])
        self._run()
        return None if self._result[0] else self._result[1:].copy()
