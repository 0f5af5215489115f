"""One agent's controller as C99, with a Makefile, an example loop and a self-test."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from struct import pack

import jinja2
import numpy as np

from followsuit.deploy.deployment import Deployment, require_agent
from followsuit.deploy.exchanges import ExchangeRecorder
from followsuit.deploy.inbox import slots
from followsuit.deploy.node import Node
from followsuit.deploy.path_clock import OVERRIDE
from followsuit.deploy.program import GIVEN, KEPT
from followsuit.deploy.status import Count
from followsuit.deploy.wire import Wire
from followsuit.engine.c99 import Source, literal
from followsuit.errors import ComputationError, ScenarioError
from followsuit.files import write_text
from followsuit.laws.supervision import Status, reason
from followsuit.laws.trace import EVENT
from followsuit.parameters import Array, Progress
from followsuit.plants.arm import Arm
from followsuit.scenario.scenario import Scenario
from followsuit.simulation.setup import Setup
from followsuit.simulation.system import System

RECORDED_TICKS = 1000
MEANINGS = {
    None: "The leader drives nothing.",
    "torque": "The output is the plant's whole input: for an arm, its torques with gravity included.",
    "torque-without-gravity": "The output is the torques less gravity's, which the robot must add.",
    "reference": "The output is the joint positions to reach by the next tick.",
}


def prefix(agent: int) -> str:
    """What starts every name in the code, so that several agents can share one program."""
    return f"agent{agent}"


def file_names(agent: int) -> list[str]:
    return [f"{prefix(agent)}.h", f"{prefix(agent)}.c", "example.c", "selftest.c", "recorded.inc", "Makefile"]


def export(
    scenario: Scenario,
    agent: int,
    folder: str | PathLike[str],
    *,
    output: str | None = None,
    force: bool = False,
) -> list[Path]:
    """Writes one agent's C code into `folder`. A file that differs is replaced only with `force`."""
    files = {Path(folder, name): text for name, text in sources(scenario, agent, output).items()}
    for path, text in files.items():
        if path.exists() and not (force or (path.is_file() and path.read_bytes() == text.encode())):
            raise ScenarioError(
                "", "It exists already.", "Choose another folder, or pass force=True.", str(path)
            )
    return [write_text(path, text) for path, text in files.items()]


def sources(
    scenario: Scenario, agent: int, output: str | None = None, progress: Progress | None = None
) -> dict[str, str]:
    """The text of each of `file_names`."""
    deployment = Deployment.of(scenario, progress)
    with scenario.blame():
        node = Node(deployment, require_agent(scenario, agent), output)
    ports = {buffer: name for name, buffer in node.node_program.ports.items()}
    source, wire, node_layout = Source(node.machine, "step", ports), deployment.wire, node.node_layout
    plant = (node_layout.group if agent else node_layout.system.groups[0]).model
    if not (rows := list(_recording(node))):
        raise ComputationError(
            "The scenario breaks down at its first tick, so there is no run for the self-test."
        )
    facts = {
        "name": prefix(agent),
        "NAME": prefix(agent).upper(),
        "number": node.agent,
        "title": f"The controller of agent {agent}" if agent else "The leader",
        "version": version("followsuit"),
        "scenario": plain(scenario.name),
        "law": plain(type(node_layout.group.law).__name__) if agent else "none",
        "sample_time": literal(node.sample_time),
        "senders": node.senders,
        "receivers": node.receivers,
        "measured": [plain(name) for name in node.measured],
        "joints": [plain(name) for name in plant.joints] if isinstance(plant, Arm) else [],
        "meaning": MEANINGS[node.output],
        "outputs": len(plant.inputs) if agent else 0,
        "layouts": {"the leader": _layout(wire, 0), "a follower": _layout(wire, 1)},
        "message_size": wire.size(agent),
        "longest": max(wire.size(0), wire.size(1)),
        "slots": [(sender, slots(wire, node_layout)[sender], wire.size(sender)) for sender in node.senders],
        "codes": [(code, reason(code)) for code in Status],
        "counts": list(Count),
        "given": GIVEN,
        "override": OVERRIDE,
        "kept": [name for name in KEPT if name in source.members],
        "source": source,
        "bytes": 8 * sum(source.members.values()),
        "start": rows[0][1 : 1 + len(node.measured)] if agent else [],
        "ticks": len(rows),
    }

    def text(name: str) -> str:
        if name == "recorded.inc":
            numbers = "".join(f"{','.join(map(repr, row.tolist()))},\n" for row in rows)
            return numbers.replace("nan", literal(np.nan)).replace("inf", literal(np.inf))
        return _template(name.replace(prefix(agent), "agent")).render(facts)

    return {name: text(name) for name in file_names(agent)}


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("followsuit.deploy")
    templates = jinja2.Environment(
        loader=loader, trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["numbers"] = _numbers
    return templates.get_template(f"{name}.j2")


def plain(name: str) -> str:
    """A user's name as it may stand in a comment, which is the only place where it does."""
    return re.sub(r"[^A-Za-z0-9_ .-]", "_", name[:80])


def _numbers(values: Iterable[float]) -> str:
    texts = [literal(value) for value in values]
    return ",\n".join("    " + ", ".join(texts[k : k + 4]) for k in range(0, len(texts), 4))


def _layout(wire: Wire, sender: int) -> list[tuple[str, str]]:
    parts = [("0", f"{wire.tag}, the tag of this layout"), ("1", "the sender's number"), ("2", "its time t")]
    start = len(parts)
    for channel in wire.channels(sender):
        end = start + channel.heard.numel()
        remark = ": send the message only if this has changed since the last was sent" * (
            channel.name == EVENT
        )
        parts.append((f"{start} to {end - 1}", plain(channel.name) + remark))
        start = end
    return parts


def _recorder(system: System) -> ExchangeRecorder:
    if system.links:  # A node, unlike the simulator, has only its own clock, and takes an outage for a fault.
        system = replace(system, links=system.links.model_copy(update={"outages": [], "clock_error": 0.0}))
    return ExchangeRecorder(Setup(system))


def _recording(node: Node) -> Iterator[Array]:
    """The self-test's rows. The simulator knows only whole torques, so the node gives any other output."""
    recorder = node.deployment.shared("recorder", lambda: _recorder(node.node_layout.system))
    for tick in recorder.exchanges(node.agent, RECORDED_TICKS):
        u = tick.input if node.output == "torque" else node.step(tick.t, tick.measurement, tick.inbox)[0]
        row: list = [pack("d", tick.t)]
        if node.agent:
            row += [tick.measurement, pack("d", len(tick.inbox))]
            for sender, message in tick.inbox.items():
                row += [pack("2d", sender, len(message) // 8), message]
        row += [u, tick.message]
        yield np.frombuffer(b"".join(row))
