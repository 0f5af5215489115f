"""The experiment of the fuzzy ADP paper: learn with probing until the weights stop, then replay them."""

from dataclasses import dataclass

import numpy as np

from followsuit.errors import LearningError, ScenarioError
from followsuit.laws.fadp_published import FadpPublished
from followsuit.parameters import Array, Progress
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.tasks.simulate import simulate

DOUBLINGS = 4
QUIET = 0.2
"""The weights must stand still for this last share of the run."""


@dataclass(frozen=True, eq=False)
class Replay:
    """The two runs of the printed fuzzy law's experiment. `learn_and_replay` returns it."""

    learning: Result
    replay: Result
    """From the same start, with the weights frozen and no probing."""
    weights: Array
    """(agent, weight)"""
    stopped_at: float
    """From then on the weights stayed within the tolerance of where they ended. They need not be ideal."""


def learn_and_replay(
    scenario: Scenario,
    *,
    tolerance: float = 1e-3,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Run a `fadp-published` scenario in the paper's two steps.

    Without `controller.probing`, the first step probes at amplitude 1 for a third of the duration. It is
    run twice as long, up to four times, until the weights stay within `tolerance` times the largest of
    them for its last fifth. Raises LearningError if they never do.
    """
    with require_scenario(scenario).blame():
        law, *others = (group.law for group in scenario.system.groups)
        if not isinstance(law, FadpPublished) or any(other != law for other in others):
            cause = "The two-step experiment needs the published law, with the same options for every agent."
            raise ScenarioError("controller.kind", cause, 'Use "fadp-published", or `learn` for "fadp".')
        if not 0 < tolerance < 1:
            raise ScenarioError("tolerance", f"{tolerance!r} is not valid.", "Use a number between 0 and 1.")
    duration = scenario.system.settings.duration
    probing = law.probing.model_dump() if law.probing else {"amplitude": 1.0, "until": duration / 3}
    for doubling in range(DOUBLINGS + 1):
        changes = {"simulation.duration": duration * 2**doubling, "simulation.record_time": None}
        first = scenario.set({"controller.probing": probing, "simulation.record_signals": None, **changes})
        learning = simulate(first, threads=threads, progress=progress)
        weights, history = final_weights(learning), learning.signals["weights"]
        distance = np.abs(history - weights[..., None]).max(axis=(0, 1))
        moving = np.flatnonzero(distance > tolerance * np.abs(weights).max())
        stopped_at = float(learning.time[moving[-1] + 1]) if len(moving) else 0.0
        if stopped_at <= (1 - QUIET) * learning.time[-1]:
            frozen = {"initial_weights": weights, "learning_rate": 0.0, "probing": None}
            second = scenario.set({f"controller.{key}": value for key, value in frozen.items()})
            return Replay(learning, simulate(second, threads=threads, progress=progress), weights, stopped_at)
    raise LearningError(
        f"The weights were still moving after {stopped_at:.4g} s. End the probing sooner with "
        "controller.probing.until, or allow a larger tolerance."
    )


def final_weights(result: Result) -> Array:
    return result.signals["weights"][..., -1]
