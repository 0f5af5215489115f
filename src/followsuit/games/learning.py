"""Chooses how a system's policy is learned, and learns it."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Literal

from followsuit.errors import LearningError, ScenarioError
from followsuit.games.critics.critic import Critic
from followsuit.games.game import Game
from followsuit.games.methods import linear
from followsuit.games.methods.course import Course
from followsuit.games.methods.iteration import completed
from followsuit.games.methods.ladder import Ladder
from followsuit.games.policy import Policy
from followsuit.games.purpose import Purpose
from followsuit.games.threads import rollout_threads
from followsuit.games.training import Training, ticker
from followsuit.parameters import Progress
from followsuit.simulation.system import System

Method = Literal["auto", "costate", "policy-iteration"]
SOLVED = 0.01
"""Policy iteration has solved the HJ equation if its relative residual is under this."""


def uses_iteration(game: Game, method: Method, neighbours: bool) -> bool:
    """V is a function of e alone for an agent that hears only a leader at rest."""
    if method == "policy-iteration" and neighbours:
        cause = "The paper's policy iteration has critics of the agent's own error only."
        raise ScenarioError("controller.method", cause, 'Use "costate", or information = "own".')
    return method == "policy-iteration" or (method == "auto" and not game.adjacency.nnz and game.at_rest)


def learn_policy(
    system: System,
    game: Game,
    *,
    method: Method = "auto",
    neighbours: bool = False,
    actors: bool = False,
    start: Sequence[Critic] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Policy:
    """The exact iteration for small linear networks, policy iteration for agents that hear only a leader
    at rest, and otherwise the costate fit. Raises LearningError if no policy passes validation.
    """
    began, seed, alone = time.perf_counter(), system.settings.seed, not game.adjacency.nnz
    neighbours = (neighbours and not alone) or bool(start and start[0].P.shape[1] > game.states)
    iterating = uses_iteration(game, method, neighbours) and not actors
    small = game.agents * game.states <= linear.MOST_STATES
    plain = not (actors or (start and start[0].has_rules))
    with rollout_threads(threads) as threads:
        if method == "auto" and game.linear and small and plain:
            feedbacks, stage = linear.learn_exactly(
                game, neighbours, start, partial(ticker(progress), "exact iteration")
            )
            seconds = time.perf_counter() - began
            training = Training(
                method="exact iteration", seed=seed, seconds=seconds, stages=[stage], chosen=0
            )
            return Policy(feedbacks, training, Purpose.of(system), system)
        course = Course(game, start, neighbours=neighbours, actors=actors, threads=threads, progress=progress)
        solved = False
        if iterating:
            trial = course.policy_iteration()
            solved = trial is course.trials.best() and trial.stage.curve[-1] < SOLVED
            if method == "policy-iteration" and not trial.passed:
                raise LearningError(
                    f"The paper's iteration failed validation, with an HJ residual of "
                    f"{trial.stage.curve[-1]:.0%}. {trial.stage.verdict()} Leave controller.method out, so "
                    "that the costate fit is used."
                )
        if method != "policy-iteration" and not solved:
            Ladder(course).climb()
        winner = course.trials.winner()
        if method == "policy-iteration" or winner.stage.name == "policy iteration":
            used, feedbacks = "policy iteration", list(winner.feedbacks)
        else:
            used, feedbacks = "costate fit", completed(game, winner.feedbacks, course.starts)
    return Policy(feedbacks, course.account(used, winner), Purpose.of(system), system)
