"""The stages of the costate fit, each validated before the next builds on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from followsuit.games.fixed_point import FAR
from followsuit.games.methods.costate import CostateFit
from followsuit.games.methods.learning import STARTS, SUMMED, Learning
from followsuit.games.methods.validation import Candidate


@dataclass(frozen=True)
class StageSchedule:
    emphases: Sequence[float] = (1.0, 6.0, 9.0, 12.0)
    """How much more late errors count in training (see `TimeGrid`). Without that, selfish agents on a cycle
    leave a slow common mode to each other."""
    ridges: Sequence[float] = (0.1, 0.01, 0.001, 0.01)
    """On the rules, stage by stage. The last is tried only if no stage has passed."""
    safe_ridge: float = 0.01
    """The least that follows a stage that failed."""
    summed_ridge: float = 0.001
    summed_stages: int = 4
    iterations: int = 15
    hard_starts: int = 4
    """How many join the training after a fit has diverged."""
    many_starts: int = 1024
    """For the rules, if the fit before them found no equilibrium and the network has at most `small` states.
    A few slow starts then rule the cost, and the rules would fit those alone."""
    small: int = 24
    worthwhile: float = 0.99
    """A stage that costs more than this share of the last has gained nothing."""
    unchanged: float = 0.005
    """First rules that change the cost by less than this share show a plant that is all but linear."""
    hopeless: float = 0.25
    """Two stages of rules in a row that settle less than this share of the starts end the learning."""
    linear_patience: float = 10.0
    """A linear loop that decays at all will settle, so it need not be hurried from its equilibrium."""


SCHEDULE = StageSchedule()


def fit_in_stages(learning: Learning) -> None:
    """Fits the start's own weights, and then rules. Each stage's candidate goes to the validation."""
    plain = _raise_emphasis(learning)
    if not (learning.game.linear or learning.clock.over):
        _fit_rules(learning, plain)


def lower_summed_cost(learning: Learning) -> None:
    """Adds rules on the errors to the start, and fits all weights to the slope of the summed cost.

    This serves under limits. There a selfish agent gains by leaving the work to others, whose inputs cannot
    rise to it, so an equilibrium costs about as much as ignoring the limits does.
    """
    ruled, emphasis = learning.placement(learning.start.feedbacks).on_states(few=False), SCHEDULE.emphases[0]
    found = safe = Candidate(ruled, learning.start.stage)
    fit = CostateFit(learning.game, learning.game.rollouts(ruled), ruled, summed=True)
    for attempt in range(SCHEDULE.summed_stages):
        before, name = found, f"{SUMMED} {attempt + 1}"
        found = _fit(learning, name, fit, before, safe, emphasis, SCHEDULE.summed_ridge, STARTS)
        if learning.clock.over or (
            found.passed and before.passed and found.cost > SCHEDULE.worthwhile * before.cost
        ):
            break
        emphasis += 0 if found.passed else _shortfall(found)


def _shortfall(failed: Candidate) -> float:
    """Emphasis widens the Nash gap, so it rises by no more than this."""
    return min(0.5 + 5 * (1 - failed.stage.settled), 3)


def _raise_emphasis(learning: Learning) -> list[tuple[float, Candidate]]:
    """Until the policy passes and, on a nonlinear plant with no feedforward, its cost no longer falls."""
    game, start = learning.game, learning.start
    first = learning.placement(start.feedbacks).bounded() if game.tracking else start.feedbacks
    fit, safe = CostateFit(game, learning.rollouts, first), Candidate(first, start.stage)
    stages = [(0.0, safe)]
    for emphasis in SCHEDULE.emphases:
        before, name = stages[-1][1], f"emphasis {emphasis:g}"
        found = _fit(learning, name, fit, before, safe, emphasis, SCHEDULE.safe_ridge, STARTS // 2)
        stages.append((emphasis, found))
        levelled = len(stages) > 2 and found.cost > SCHEDULE.worthwhile * before.cost
        if learning.clock.over or (found.passed and (game.linear or game.tracking or levelled)):
            break
    return stages[1:]


def _fit_rules(learning: Learning, stages: list[tuple[float, Candidate]]) -> None:
    """With less and less ridge, until they gain nothing."""
    # Rules tend to settle sooner, so they may do with less emphasis. But a fit that stopped short of
    # its equilibrium does not show that its emphasis is enough.
    least, plain = min(stages[-2:], key=lambda stage: stage[1].cost)
    emphasis = stages[-1][0] if (plain.stage.step or 1) > FAR else least
    ruled = learning.placement(plain.feedbacks).on_states(few=learning.nearly_linear)
    found = safe = Candidate(ruled, plain.stage)
    count = STARTS
    if (stages[-1][1].stage.step or 0) > FAR and learning.game.system.initial.size <= SCHEDULE.small:
        count = SCHEDULE.many_starts
        learning.starts = learning.starts.then(learning.game.starts(count, (learning.seed, 0))[STARTS:])
    fit = CostateFit(learning.game, learning.game.rollouts(ruled), ruled)
    for attempt, ridge in enumerate(SCHEDULE.ridges):
        before, ridge = found, ridge if found.passed else max(ridge, SCHEDULE.safe_ridge)
        found = _fit(learning, f"rules, ridge {ridge:g}", fit, before, safe, emphasis, ridge, count)
        levelled = before.passed and found.cost > SCHEDULE.worthwhile * before.cost
        levelled = levelled and (
            attempt > 0 or abs(found.cost - before.cost) < SCHEDULE.unchanged * before.cost
        )
        hopeless = attempt > 0 and max(found.stage.settled, before.stage.settled) < SCHEDULE.hopeless
        if levelled or hopeless or learning.clock.over or (attempt >= 2 and (found.passed or before.passed)):
            break
        if not found.passed:
            emphasis += _shortfall(found)
        elif attempt == 0:
            emphasis = (least + emphasis) / 2


def _fit(
    learning: Learning,
    name: str,
    fit: CostateFit,
    near: Candidate,
    safe: Candidate,
    emphasis: float,
    ridge: float,
    count: int,
) -> Candidate:
    """A fit that diverges in validation is made again from `safe`, with starts like those it lost."""
    # Many starts guard against rare ones that escape, which a nearly linear plant does not have.
    count = min(count, STARTS // 4) if learning.nearly_linear else count
    patience = SCHEDULE.linear_patience if learning.game.linear else 1

    def attempt(name: str, first: Candidate) -> Candidate:
        grid = learning.grid = learning.grid_for(fit.rollouts.tuned(first.feedbacks), emphasis)
        go_on, starts = partial(learning.clock.go_on, name), learning.starts[:count]
        feedbacks, search = fit.solve(first.feedbacks, starts, grid, ridge, SCHEDULE.iterations, go_on)
        return (
            learning.validation.add(name, fit.rollouts, feedbacks, search, patience)
            if search.moved
            else first
        )

    found = attempt(name, safe if near.stage.diverged else near)
    if found.stage.diverged and not learning.clock.over and _add_hard_starts(learning, fit, found, safe):
        return attempt(f"{name}, harder", safe)
    return found


def _add_hard_starts(learning: Learning, fit: CostateFit, failed: Candidate, safe: Candidate) -> bool:
    """Puts first among the training starts a few from which `failed` diverges and `safe` does not."""
    validation, grid = learning.validation, learning.grid.halved()
    pool = learning.game.starts(
        2 * STARTS, (learning.seed, 5 + len(validation.tried)), 1.1 * validation.margin
    )
    lost, beyond = (
        fit.rollouts.tuned(each.feedbacks).outcome(pool, grid).diverged for each in (failed, safe)
    )
    hard = np.flatnonzero(lost & ~beyond)[: SCHEDULE.hard_starts]
    learning.starts = pool[hard].then(learning.starts)
    return len(hard) > 0
