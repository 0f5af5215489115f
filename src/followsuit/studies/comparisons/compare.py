"""Several controllers or settings on one scenario, with the same seeds and the same sample time."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from followsuit import limits
from followsuit.errors import DivergenceError, ScenarioError
from followsuit.laws.law import Law
from followsuit.parameters import Progress
from followsuit.phrases import quote
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.simulation.learner import learner_of
from followsuit.simulation.setup import Setup
from followsuit.studies.comparisons.outcome import Comparison
from followsuit.studies.running.learning import learned
from followsuit.studies.running.plan import Plan, Vary, full_key
from followsuit.studies.running.workers import open_workers
from followsuit.studies.sweeps.sweep import carry_out
from followsuit.tasks.simulate import simulate

Entry: TypeAlias = str | Law | Mapping[str, Any] | Scenario
TICK = "simulation.sample_time"


def compare(
    scenario: Scenario,
    controllers: Mapping[str, Entry] | Iterable[Entry],
    runs: int = 1,
    vary: Vary | None = None,
    *,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Comparison:
    """Run `scenario` under each of `controllers`, a list or {name: entry}. One that diverges is counted.

    An entry is a built-in law's kind, a `Law`, a whole `Scenario`, or changes such as {"surface": "pd"} or
    {"kind": "lqr", "cost.R": 2}, in which a key without a table is the controller's. If any law needs
    ticks, all get them. The other arguments are those of `sweep`.
    """
    require_scenario(scenario)
    variants = _with_same_tick({name: _variant(scenario, name, entry) for name, entry in _named(controllers)})
    seed = scenario.system.settings.seed if seed is None else seed
    plans = {name: Plan.of(variant, vary, runs, seed) for name, variant in variants.items()}
    sweeps, results = {}, {}
    with open_workers(threads, scheduler) as workers:
        for name, plan in plans.items():
            told = _prefixed(progress, name)
            plan = learned(plan, threads, told)
            sweeps[name] = carry_out(plan, workers, progress=told)
            results[name] = _first(plan, threads, told)
    return Comparison(scenario, sweeps, results)


def _named(controllers: Mapping[str, Entry] | Iterable[Entry]) -> list[tuple[str, Entry]]:
    if isinstance(controllers, Mapping):
        named = [(str(name), entry) for name, entry in controllers.items()]
    else:
        single = isinstance(controllers, str | Law | Scenario)
        entries: Any = [controllers] if single else controllers
        named = [(name_of(entry), entry) for entry in entries]
    if not 0 < len(named) <= limits.COMPARED:
        raise ScenarioError("controllers", f"There are {len(named)}.", f"Give from 1 to {limits.COMPARED}.")
    repeated = Counter(name for name, _ in named)
    return [
        (f"{name} ({k + 1})" if repeated[name] > 1 else name, entry) for k, (name, entry) in enumerate(named)
    ]


def name_of(entry: Entry) -> str:
    if isinstance(entry, Mapping):
        words = (str(value) if key == "kind" else f"{key}={value}" for key, value in entry.items())
        return " ".join(words) or "as given"
    if isinstance(entry, Law):
        return type(entry).__name__
    return entry.name if isinstance(entry, Scenario) else str(entry)


def _variant(scenario: Scenario, name: str, entry: Entry) -> Scenario:
    if isinstance(entry, Scenario):
        return entry
    try:
        if not isinstance(entry, str | Mapping):
            return scenario.replace(controller=entry)
        changes = {full_key(k): v for k, v in ({"kind": entry} if isinstance(entry, str) else entry).items()}
        kind = changes.get("controller.kind")
        if kind not in (None, scenario.get("controller.kind")):  # another law starts from its own defaults
            changes["controller"] = {"kind": kind}
        return scenario.perturb(changes)
    except ScenarioError as error:
        raise ScenarioError(error.key, f"In {quote(name)}: {error.cause}", error.fix, error.file) from None


def _with_same_tick(variants: dict[str, Scenario]) -> dict[str, Scenario]:
    """Continuous feedback would have an unfair edge over a law that must be sampled."""
    implied = [_tick(v) for v in variants.values() if v.system.settings.sample_time is None]
    if (tick := min(filter(None, implied), default=None)) is None:
        return variants
    return {name: v if v.system.sample_time else v.set({TICK: tick}) for name, v in variants.items()}


def _tick(scenario: Scenario) -> float | None:
    """Only tracing shows whether a user's law switches, and so gets ticks."""
    with scenario.blame():
        system = scenario.system
        return system.sample_time if learner_of(system) else Setup.of(system).system.sample_time


def _prefixed(progress: Progress | None, name: str) -> Progress | None:
    return progress and (lambda doing, share: progress(f"{name}: {doing}", share))


def _first(plan: Plan, threads: int | None, progress: Progress | None) -> Result:
    """The first run in full, for the plots."""
    try:
        return simulate(plan.scenario(0), threads=threads, progress=progress)
    except DivergenceError as error:
        return error.result
