"""Learns a policy once for a whole study, not once in each run."""

from dataclasses import replace

from followsuit.parameters import Progress
from followsuit.simulation.learner import learner_of
from followsuit.studies.running.plan import Plan

DESIGN = ("controller", "cost", "graph", "plant.model")
"""Varying these asks for another policy. Varying anything else puts the same policy to the test."""


def learned(plan: Plan, threads: int | None, progress: Progress | None) -> Plan:
    """The plan with its policy learned and frozen, if it has one that all its runs can share."""
    system = plan.base.system
    if not learner_of(system) or any(key.startswith(DESIGN) for key in (*plan.grid, *plan.random)):
        return plan
    from followsuit.games.trained import Trained
    from followsuit.tasks.learning import learn_or_stop

    with plan.base.blame():
        law = Trained.of(system)
    if law is None or not law.learns:
        return plan
    policy = learn_or_stop(plan.base, seed=plan.seed, threads=threads, progress=progress)
    return replace(plan, base=plan.base.replace(controller=policy.table()), learned_once=True)
