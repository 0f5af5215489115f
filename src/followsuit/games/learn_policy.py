"""Chooses how a system's policy is learned, and learns it."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from followsuit.errors import LearningError, ScenarioError
from followsuit.games import refusals
from followsuit.games.critics.critic import Critic
from followsuit.games.game import Game
from followsuit.games.hamiltonian import Hamiltonian
from followsuit.games.information import Information
from followsuit.games.learned_for import LearnedFor
from followsuit.games.methods import linear
from followsuit.games.methods.iteration import Method, completed, policy_iteration, uses_iteration
from followsuit.games.methods.learning import WITHOUT_LIMITS, Learning
from followsuit.games.methods.stages import fit_in_stages, lower_summed_cost
from followsuit.games.policy import Policy
from followsuit.games.training import Budget

SOLVED = 0.01
"""Policy iteration has solved the HJ equation if its relative residual is under this."""
HARMLESS = 1.01
"""Limits that raise the cost by less than this factor need no further learning."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the best policy that had been validated by then."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy


def learn_policy(
    game: Game,
    clock: Budget,
    *,
    method: Method = "auto",
    information: Information = "own",
    actors: bool = False,
    start: Sequence[Critic] | None = None,
) -> Policy:
    """The exact iteration for small linear networks, policy iteration for agents that hear only a leader
    at rest, and otherwise the costate fit. Raises LearningError if no policy passes validation.
    """
    if start and not game.tracking and information == "own" and start[0].P.shape[1] == 2 * game.states(0):
        information = "neighbours"
    refusals.check_limits(game.given, 0.99)
    learn = partial(_learn, clock=clock, method=method, information=information, actors=actors, start=start)
    try:
        if method in ("auto", "costate") and not start and any(model.limited for model in game.models):
            with contextlib.suppress(LearningError):  # Ignoring the limits may lead nowhere.
                return _under_limits(game, learn, clock)
        return learn(game)
    except LearningError:
        refusals.check_leader(game.system, 10 * game.system.settings.duration, nudge=1e-15)
        refusals.check_limits(game.given, 0)
        raise


def _under_limits(game: Game, learn: Callable[[Game], Policy], clock: Budget) -> Policy:
    """Learns without the limits, and goes on from that policy if they make a difference to it."""
    unlimited, interrupted = game.unlimited(), False
    try:
        free = learn(unlimited)
    except Interrupted as stop:
        free, interrupted = stop.policy, True
    learning = Learning(game, None, "own", False, clock, first=free.feedbacks)
    if not learning.start.passed:
        raise KeyboardInterrupt if interrupted else LearningError

    def work() -> None:
        if interrupted:
            raise KeyboardInterrupt
        without = learning.validation.judge("", unlimited.rollouts(free.feedbacks), free.feedbacks)
        if learning.start.cost > HARMLESS * without.cost and not clock.over:
            lower_summed_cost(learning)

    return _concluded(learning, free.training.method, work)


def _learn(
    game: Game,
    clock: Budget,
    method: Method,
    information: Information,
    actors: bool,
    start: Sequence[Critic] | None,
) -> Policy:
    plain = not (actors or (start and start[0].has_rules))
    exact = game.linear and game.system.initial.size <= linear.MOST_STATES and plain
    if method == "exact" and not exact:
        cause = (
            f"The exact iteration needs linear plants without limits, of {linear.MOST_STATES} states in all."
        )
        raise ScenarioError("controller.method", cause, "Leave controller.method out.")
    if exact and method in ("auto", "exact"):
        rival = method == "auto" and information != "network"
        try:
            chosen, training = linear.learn_exactly(game, information, start, clock, rival)
            return Policy(chosen.feedbacks, training, LearnedFor.of(game), game.given)
        except LearningError:
            # A state that no output depends on may never decay, and sampling may need gentler gains.
            if method == "exact" or not (game.tracking or game.given.sample_time):
                raise
    learning = Learning(game, start, information, actors, clock)
    return _concluded(learning, method, partial(_from_rollouts, learning, "costate" if actors else method))


def _from_rollouts(learning: Learning, method: Method) -> None:
    solved = False
    if uses_iteration(learning.game, method, learning.information):
        found = policy_iteration(learning)
        solved = [found] == learning.validation.ranked()[:1] and found.stage.curve[-1] < SOLVED
        if method == "policy-iteration" and not found.passed:
            raise LearningError(
                f"The paper's iteration failed validation, with an HJ residual of "
                f"{found.stage.curve[-1]:.0%}. {found.stage.verdict()} Leave controller.method out, so "
                "that the costate fit is used."
            )
    if not (method == "policy-iteration" or solved or learning.clock.over):
        fit_in_stages(learning)


def _concluded(learning: Learning, method: str, work: Callable[[], None]) -> Policy:
    """The best policy once the work is done, or interrupted."""
    game, interrupted = learning.game, False
    try:
        work()
    except KeyboardInterrupt:
        if not (interrupted := bool(learning.validation.ranked())):
            raise
        learning.clock.notes[:1] = ["Learning was interrupted, so this is the best policy up to then."]
    ranked = learning.validation.ranked()
    best = ranked[0].stage.name if ranked else ""
    if method == "policy-iteration" or best == "policy iteration":
        method = "policy iteration"
    elif best != WITHOUT_LIMITS:
        method = "costate fit"
    chosen, training = learning.conclude(method, ranked)
    if method == "costate fit" and Hamiltonian.applies(game, chosen.feedbacks):
        chosen = replace(chosen, feedbacks=completed(game, chosen.feedbacks, learning.starts))
    policy = Policy(chosen.feedbacks, training, LearnedFor.of(game), game.given)
    if interrupted:
        raise Interrupted(policy)
    return policy
