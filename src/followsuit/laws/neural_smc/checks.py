"""What is refused before a run, and what `followsuit check` reports."""

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.laws.law import Design
from followsuit.laws.neural_smc import defaults
from followsuit.laws.neural_smc.gains import Gains
from followsuit.laws.neural_smc.options import NeuralSmcOptions
from followsuit.laws.neural_smc.target import tracked_joints
from followsuit.laws.torque_limits import require_enough_torque
from followsuit.network.graph import Graph
from followsuit.network.reach import hops
from followsuit.parameters import Array
from followsuit.phrases import name_agents
from followsuit.plants.arm import Arm, require_arm

QUANTITIES = ("position", "velocity", "acceleration")
KEYS = ("position_limits", "velocity_limit", "acceleration_limit")
SPACING, MOST_SAMPLES = 0.005, 20_000
"""A path is checked every 5 ms, or at this many times if the run is longer."""
MOST_NOTES = 6


def require_within_limits(design: Design) -> None:
    """Refuses a start, an offset or a path that is beyond the arm's limits."""
    arm = require_arm(design.plant)
    limits, n, joints = arm.limits, len(arm.joints), tracked_joints(arm, arm.constants())
    bounds = (limits.lower, limits.upper), *((-top, top) for top in (limits.velocity, limits.acceleration))
    times = np.linspace(0, design.duration, min(int(design.duration / SPACING), MOST_SAMPLES) + 2)
    for order, (lower, upper) in enumerate(bounds):
        if np.isinf([lower, upper]).all():
            continue
        if order < 2:
            starts = design.initial[:, order * n : (order + 1) * n, None]
            if found := _beyond(starts, lower, upper):
                subject = f"Agent {design.agents[found[0]] + 1} starts with"
                raise _refusal("agents.initial", subject, starts[found], arm, found[1], order, lower, upper)

        leader = design.leader.states(times, order)[: len(joints)]
        if design.paths is None:
            # With fixed offsets, only the leader's extremes matter.
            when = np.unique([leader.argmin(axis=1), leader.argmax(axis=1)])
            targets = leader[:, when] + (order == 0) * design.offsets[:, : len(joints), None]
        else:
            when, targets = np.arange(len(times)), design.targets(times, order)
        if found := _beyond(targets, lower[joints], upper[joints]):
            agent, output, sample = found
            subject = f"At {times[when[sample]]:.3g} s, agent {design.agents[agent] + 1} would need"
            own = _beyond(leader[None, :, when[[sample]]], lower[joints], upper[joints])
            key = "leader" if own else "agents.offsets"
            raise _refusal(key, subject, targets[found], arm, joints[output], order, lower, upper)
    require_enough_torque(design)


def _beyond(values: Array, lower: Array, upper: Array) -> tuple[int, ...] | None:
    """The worst place in (agent, joint, time), if any is out of bounds by more than rounding."""
    excess = np.nan_to_num(np.maximum(lower[:, None] - values, values - upper[:, None]), nan=0.0)
    worst = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
    return worst if excess[worst] > 1e-9 else None


def _refusal(
    key: str, subject: str, value: float, arm: Arm, joint: int, order: int, lower: Array, upper: Array
) -> ScenarioError:
    return ScenarioError(
        key,
        f"{subject} the {QUANTITIES[order]} {value:.5g} at joint {joint + 1} ({arm.joints[joint]!r}), "
        f"beyond its limits of {lower[joint]:.5g} to {upper[joint]:.5g}.",
        f"Keep within them, or set plant.{KEYS[order]}.",
    )


def notes(options: NeuralSmcOptions, design: Design) -> list[str]:
    gains = Gains(options, design)
    gap, force = defaults.max_error(options, gains.arm), defaults.max_force(options, gains)
    gaps = " to ".join(f"{value:.3g}" for value in sorted({gap.min(), gap.max()}))
    found = [
        f"The bandwidth is {gains.bandwidth:.3g} rad/s, with the gains of {_drive(gains)}.",
        f"An arm stops if the leader is silent for {defaults.timeout(options, design):.3g} s, "
        f"or if, once settled, it is {gaps} rad from its reference.",
    ]
    if force:
        found.append(f"It also stops at an unexplained force of {force:.3g} N at its tool.")
    if gains.arm.holding and design.graph.agents > 1:
        source = (
            "wrist sensors" if design.sensors and design.sensors.wrench is not None else "their own torques"
        )
        shares = f"share the load by {source}" if options.sharing else "do not share the load"
        found.append(f"The arms {shares}, and stop at a squeeze of {options.max_squeeze:g} N.")
    if gains.arm.urdf and not gains.arm.has_drive:
        found.append(
            "No plant.drive is set, so the arm has no rotors. A real one has, and would behave otherwise."
        )
    if options.on_fault == "continue":
        found.append("A fault stops only the arm that has it.")
    else:
        found += fault_reach(design.graph) or ["A fault at any arm stops every arm."]
    if options.model == "none" and options.torque_rate_limit:
        found.append("With no model the torque starts at zero, and a rate limit may then let the arm fall.")
    return found + _staleness(options, design)


def _drive(gains: Gains) -> str:
    if gains.share < 0.01:
        return "a geared arm"
    return "a direct drive" if gains.share > 0.99 else "an arm whose rotors are too light to damp it alone"


def fault_reach(graph: Graph) -> list[str]:
    """Which arms would carry on after a fault at another. A stop travels along the edges only."""
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(graph.laplacian(), connection="strong")
    found = []
    for label in list(dict.fromkeys(labels.tolist()))[: MOST_NOTES + 1]:
        sources = (np.flatnonzero(labels == label) + 1).tolist()
        if missed := (np.flatnonzero(hops(graph, sources[0])[1:] < 0) + 1).tolist():
            found.append(f"A fault at {name_agents(sources)} could not reach {name_agents(missed)}.")
    if count > MOST_NOTES + 1:
        found.append("Faults at further agents could not reach every arm either.")
    return [*found, "For a stop to reach every arm, add edges that lead back, as in a ring."] if found else []


def _staleness(options: NeuralSmcOptions, design: Design) -> list[str]:
    """Each hop costs the delay and, on average, the wait for a message that gets through."""
    if design.links is None or design.links.worst_loss == 1:
        return []
    links, depth = design.links, int(hops(design.graph).max())
    period = links.longest_period(design.sample_time or 0.0)
    age = depth * (links.longest_delay + period / (1 - links.worst_loss))
    if age <= options.playout + 0.2:
        return []
    return [
        f"Over {depth} hops the leader's samples arrive about {age:.2g} s late, which is too stale. "
        f"Set controller.playout to {1.2 * age + 0.1:.2g} or more."
    ]
