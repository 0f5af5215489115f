"""What the nodes of a live run report, and the store that it goes into."""

import base64

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.laws.supervision import Status
from followsuit.parameters import Array
from followsuit.scenario.arrays import positions
from followsuit.simulation.setup import Setup
from followsuit.simulation.timing import whole_ticks


def pack(rows: list[Array]) -> str:
    return base64.b64encode(np.array(rows, dtype=float).tobytes()).decode()


def unpack(text: str, width: int) -> Array:
    return np.frombuffer(base64.b64decode(text)).reshape(-1, width)


class TelemetryLayout:
    """A row for every tick holds the status, the state and the input. Every `spacing` ticks, and at the
    `last`, a sample holds the tick and the law's `signals`.
    """

    def __init__(self, setup: Setup) -> None:
        system = setup.system
        self.dt = system.sample_time or 0.0
        self.last = whole_ticks(system.settings.duration, self.dt)
        self.spacing = max(1, round(setup.timing.spacing / self.dt))
        inputs = max(len(group.plant.inputs) for group in system.groups)
        self.states = slice(1, 1 + system.initial.shape[1])
        self.inputs = slice(self.states.stop, self.states.stop + inputs)
        self.signals, self.sample_size = dict[str, slice](), 1
        for name, size in setup.signals.items():
            self.signals[name] = slice(self.sample_size, self.sample_size + size)
            self.sample_size += size


class Telemetry:
    """`rows` is (node, tick, number), and `reached` the first tick that each node has not reported."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.shape = setup, TelemetryLayout(setup)
        shape, nodes = self.shape, 1 + setup.system.graph.agents
        if (numbers := nodes * (shape.last + 1) * shape.inputs.stop) > limits.LIVE_NUMBERS:
            longest = setup.system.settings.duration * limits.LIVE_NUMBERS / numbers
            limit = f"The limit is {limits.LIVE_NUMBERS:.0e}."
            cause = f"A live run keeps every tick: {numbers:.3g} numbers. {limit}"
            raise ScenarioError("simulation.duration", cause, f"Keep it under {longest:.3g} s.")
        self.rows = np.zeros((nodes, shape.last + 1, shape.inputs.stop))
        self.samples = np.zeros((nodes, -(-shape.last // shape.spacing) + 1, shape.sample_size))
        self.reached = [0] * nodes

    def add(self, node: int, report: dict) -> None:
        shape, rows = self.shape, unpack(report["rows"], self.rows.shape[2])
        self.rest(node, report["tick"])
        self.reached[node] = report["tick"] + len(rows)
        self.rows[node, report["tick"] : self.reached[node]] = rows
        samples = unpack(report["samples"], shape.sample_size)
        self.samples[node, np.ceil(samples[:, 0] / shape.spacing).astype(int)] = samples

    def resting_state(self, node: int) -> Array:
        """Where an agent is left when its process ends. An arm is at rest, as if its brakes had closed."""
        system = self.setup.system
        state = self.rows[node, self.reached[node] - 1, self.shape.states].copy()
        plant = system.group_of(max(node, 1)).plant
        measured = state[None, : len(plant.measured)]
        measured[:, positions(plant) :] = 0
        state[: len(plant.states)] = plant.whole_state(measured)[0]
        return state if self.reached[node] else system.initial[node - 1]

    def rest(self, node: int, until: int) -> None:
        """Fills the ticks in which a node's process was not running."""
        if until > self.reached[node]:
            rows = self.rows[node, self.reached[node] : until]
            rows[:, 0], rows[:, self.shape.states] = Status.PROCESS_DOWN, self.resting_state(node)
