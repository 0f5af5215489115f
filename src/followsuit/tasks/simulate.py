"""Runs a scenario."""

from dataclasses import replace

from followsuit.errors import DivergenceError
from followsuit.parameters import Progress
from followsuit.results.result import Result
from followsuit.scenario.own_code import compare_along
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.simulation.run import run


def simulate(scenario: Scenario, *, threads: int | None = None, progress: Progress | None = None) -> Result:
    """Run `scenario`, learning first if its law needs to. `threads=1` keeps to one core.

    Raises `ScenarioError` on bad input, and `DivergenceError`, whose `result` holds the run up to there,
    if it blows up.
    """
    with require_scenario(scenario).blame():
        record = run(scenario.system, threads=threads, progress=progress)
        compare_along(scenario.system, record)
    result = Result(replace(record, notes=(*record.notes, *scenario.notes)), scenario)
    if failure := result.failure:
        raise DivergenceError(failure.message, failure.agent, failure.time, result)
    return result
