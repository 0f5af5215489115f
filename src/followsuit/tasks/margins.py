"""The calls that tell how stable a scenario's network is."""

import math
from typing import TYPE_CHECKING

from followsuit import extras, limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Progress
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.simulation.learner import prepared
from followsuit.simulation.run import require_threads
from followsuit.simulation.symbolic_loop import Unsupported
from followsuit.simulation.system import System
from followsuit.stability.analysis import MarginAnalysis
from followsuit.stability.linearisation import Linearisation
from followsuit.stability.margins import Margins
from followsuit.stability.state_space import state_space

if TYPE_CHECKING:
    from control import StateSpace


def margins(
    scenario: Scenario,
    *,
    simulate: bool = False,
    max_error: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Margins:
    """How much input gain, actuator delay and link delay the network stands, and a chain's string gain.

    Each is exact where the linearised loop gives it, and is otherwise found by bisection on simulations.
    `simulate` finds them all that way. `max_error` is the RMS error that such a run may have.
    A law that has to learn does so first, once.
    """
    if max_error is not None and not (isinstance(max_error, int | float) and 0 < max_error < math.inf):
        raise ScenarioError("max_error", f"It is {max_error!r}.", "Use a number above zero, or leave it out.")
    require_threads(threads)
    with require_scenario(scenario).blame():
        return MarginAnalysis(_ready(scenario, threads, progress), max_error, threads, progress).margins(
            simulate
        )


def linearize(
    scenario: Scenario, *, threads: int | None = None, progress: Progress | None = None
) -> "StateSpace":
    """The closed loop about the formation, as a python-control system. It is discrete if the run is sampled.

    Its inputs add to the agents' commands, as `added_u_2` does to input `u` of agent 2. Its outputs are the
    changes in the agents' outputs, then in their commands. Raises `ScenarioError` if no linearisation holds.
    """
    control = extras.require("control", "control")
    with require_scenario(scenario).blame():
        try:
            found = state_space(Linearisation(_ready(scenario, threads, progress)))
        except Unsupported as reason:
            cause = f"The network has no one linear model, because {reason}."
            raise ScenarioError(
                "", cause, "Simplify the scenario, or use `margins`, which simulates it."
            ) from None
    labels = {"states": found.states, "inputs": found.inputs, "outputs": found.outputs}
    name = scenario.name.replace(".", "_")
    return control.ss(found.A, found.B, found.C, found.D, dt=found.tick or 0, name=name, **labels)


def _ready(scenario: Scenario, threads: int | None, progress: Progress | None) -> System:
    if (agents := scenario.system.graph.agents) > limits.MARGIN_AGENTS:
        cause = f"It has {agents:,} agents, and margins are found for at most {limits.MARGIN_AGENTS:,}."
        raise ScenarioError("graph", cause, "Use fewer agents.")
    return prepared(scenario.system, progress, threads)
