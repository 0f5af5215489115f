"""Learns and verifies the optimal consensus of a scenario."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from followsuit.errors import DivergenceError, ScenarioError
from followsuit.files import read_text
from followsuit.games import policy_file
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.fadp import Fadp
from followsuit.games.frozen import Frozen, with_law
from followsuit.games.game import Game
from followsuit.games.learn_policy import Interrupted
from followsuit.games.policy import Policy
from followsuit.games.threads import rollout_threads
from followsuit.games.trained import Trained
from followsuit.games.verifying.verification import Verification
from followsuit.games.verifying.verifier import Verifier
from followsuit.laws.fadp_published import FadpPublished
from followsuit.parameters import Progress
from followsuit.plants.fuzzy import FuzzyModel
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.simulation.learner import with_laws
from followsuit.simulation.run import run
from followsuit.simulation.system import System
from followsuit.tasks.replay import final_weights
from followsuit.tasks.simulate import simulate

Critics = Policy | Critic | ArrayLike
"""A policy's critics, one critic for every agent, or the matrix P of V = eᵀPe."""


def learn(
    scenario: Scenario,
    *,
    seed: int | None = None,
    start: Critics | None = None,
    budget: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Policy:
    """Learn and validate a policy, with the options of `[controller]` if its kind is one that learns.

    `seed` replaces `simulation.seed`, and `start` and `budget` replace the controller's. When the budget of
    seconds is spent, or on Ctrl-C, it gives the best policy that has been validated. Raises LearningError
    if none passes validation.
    """
    try:
        return learn_or_stop(
            scenario, seed=seed, start=start, budget=budget, threads=threads, progress=progress
        )
    except Interrupted as interrupted:
        return interrupted.policy


def learn_or_stop(
    scenario: Scenario,
    *,
    seed: int | None = None,
    start: Critics | None = None,
    budget: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Policy:
    """As `learn`, for work that goes on afterwards, all of which Ctrl-C should stop."""
    require_scenario(scenario)
    scenario = scenario if seed is None else scenario.set({"simulation.seed": seed})
    if not (budget is None or (isinstance(budget, int | float) and budget > 0)):
        raise ScenarioError("budget", f"{budget!r} is not valid.", "Give a number of seconds above zero.")
    with scenario.blame():
        system = scenario.system.believed
        critics = None if start is None else _critics(start, system, "start")
        law = Trained.of(system) or Fadp()
        law = law.model_copy(update={"budget": budget or law.budget})
        if not (isinstance(law, Fadp) and law.online):
            return law.learn(system, critics, threads, progress)
        online = law.learning_online(system, critics, threads, progress)
        if failure := run(with_laws(scenario.system, online.system), threads=1, progress=progress).failure:
            raise DivergenceError(failure.message, failure.agent, failure.time)
        return online.policy()


def load_policy(path: str | PathLike[str], scenario: Scenario, *, strict: bool = True) -> Policy:
    """Open a saved policy. With `strict`, it must be for the scenario's graph, plant and cost."""
    try:
        return Policy.of(
            policy_file.parse(read_text(Path(path), "")), require_scenario(scenario).system.believed, strict
        )
    except ScenarioError as error:
        error.file, error.key = str(path), ""
        raise


def verify(
    scenario: Scenario,
    policy: Policy | None = None,
    *,
    ideal: Critics | None = None,
    agents: Sequence[int] | None = None,
    starts: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Measure `policy`, or else the scenario's own controller, which is learned first if it has to be.

    `ideal` gives the ideal weights, for the bounds (31) to (33). `agents` limits whose Nash gaps are
    measured, and `starts` sets how many starts they are measured on.
    """
    with require_scenario(scenario).blame():
        system = scenario.system.believed
        if any(agent not in range(1, system.graph.agents + 1) for agent in agents or ()):
            raise ScenarioError("agents", "There is no such agent.", f"Use 1 to {system.graph.agents}.")
        if starts is not None and starts not in range(1, 10**5 + 1):
            raise ScenarioError("starts", f"{starts!r} is not valid.", "Use 1 to 100,000.")
        wanted = None if ideal is None else _critics(ideal, system, "ideal")
        law, rate, notes = system.groups[0].law, None, []
        if policy:
            policy = Policy.of(policy, system, strict=False)
        elif (trained := Trained.of(system)) and trained.saved is not None:
            policy = trained.saved_policy(system)
        elif trained:
            policy = learn_or_stop(scenario, threads=threads, progress=progress)
        with rollout_threads(threads) as threads:
            game = Game(system, policy.training.discount if policy else 0.0, threads)
            feedbacks, groups = None, list(system.groups)
            if policy:
                feedbacks, groups = policy.feedbacks, [part for g in groups for part in policy.groups(g)]
            elif isinstance(law, FadpPublished) and all(group.law == law for group in groups):
                feedbacks, rate = _published(scenario, game, law, threads, progress), law.learning_rate
                groups = list(with_law(system, Frozen(feedbacks)).groups)
                notes.append("The weights are those at the end of the scenario's run, frozen.")
            if scenario.system.safety:
                notes.append("The safety filter is left out of these figures.")
            verifier = Verifier(game, groups, starts)
            chosen = range(game.agents) if agents is None else [agent - 1 for agent in agents]
            found = verifier.with_critics(verifier.measure(chosen, progress), feedbacks, wanted, rate)
    return replace(found, policy=policy, notes=(*notes, *found.notes))


def _published(
    scenario: Scenario, game: Game, law: FadpPublished, threads: int | None, progress: Progress | None
) -> list[Feedback]:
    W, d = law.generalised(game.states(0))
    blank = Critic.quadratic(np.zeros((game.states(0), game.states(0))))
    weights = final_weights(
        simulate(scenario.set({"simulation.record_signals": None}), threads=threads, progress=progress)
    )
    return [
        Feedback(
            game.scale(i), replace(blank, error_rules=FuzzyModel(W, d, np.ones(len(d)), theta), printed=True)
        )
        for i, theta in enumerate(weights)
    ]


def _critics(given: Critics, system: System, key: str) -> list[Critic]:
    agents, n = system.initial.shape
    try:
        if isinstance(given, Policy):
            critics = [feedback.critic for feedback in given.feedbacks]
        else:
            critics = [
                given if isinstance(given, Critic) else Critic.quadratic(np.asarray_chkfinite(given, float))
            ] * agents
    except (TypeError, ValueError):
        critics = []
    sizes = [len(system.model_of(i + 1).states) for i in range(agents)]
    shaped = isinstance(given, Policy) or all(critic.P.shape in ((n, n), (n, 2 * n)) for critic in critics)
    if [len(critic.P) for critic in critics] != sizes or not shaped:
        fix = f"Give a policy for this network, a critic of {n} states, or a {n} by {n} matrix."
        raise ScenarioError(key, "It does not fit the scenario.", fix)
    return critics
