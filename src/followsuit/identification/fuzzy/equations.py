"""The logs of agents with the same states and inputs, as one linear equation for each window and state."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.identification import windows
from followsuit.identification.fuzzy.families import Family, place_rules
from followsuit.identification.fuzzy.prior import Prior
from followsuit.identification.log import Log
from followsuit.identification.splitting import apart, quarter, split
from followsuit.identification.windows import BUMP, POINTS, WindowMotion
from followsuit.parameters import Array
from followsuit.plants.fitted import signals
from followsuit.plants.plant import LIMITS, Plant

ENOUGH = 120
"""A log's windows are not made so long that fewer remain."""
MOST, MOST_EACH = 4000, 300
"""How many windows are used: in all, or of each log if that allows more."""


class LogEquations:
    """Every signal is a mean over a window, and the windows of all logs run along the last axis.

    `models` and `logs` are by agent, from zero. `rest` is a state at which the plant may be at rest.
    """

    def __init__(
        self,
        models: Mapping[int, Plant],
        logs: Mapping[int, Log],
        prior: Prior,
        rest: Array,
        window: float | None,
    ) -> None:
        self.plant, self.prior, self.agents = next(iter(models.values())), prior, list(logs)
        self.turning = [name in self.plant.angles for name in self.plant.states]
        self.logs = [self._as_applied(log, models[agent]) for agent, log in logs.items()]
        self.lengths, motions = zip(*(self._motion(log, window) for log in self.logs), strict=True)

        def joined(parts: list[np.ndarray]) -> np.ndarray:
            kept = (part[motion.smooth()] for part, motion in zip(parts, motions, strict=True))
            return np.concatenate([*kept]).T

        self.log = joined([np.full(len(motion.time), k) for k, motion in enumerate(motions)])
        """Which log each window is from."""
        self.time, self.rates, self.scatter, self.doubt = (
            joined([getattr(motion, name) for motion in motions])
            for name in ("time", "rate", "scatter", "doubt")
        )
        self.held_out = joined([quarter(motion) for motion in motions])
        self.fitted = joined([apart(quarter(motion)) for motion in motions])
        self.jumps = sum(len(motion.time) for motion in motions) - len(self.log)
        # Each is (signal, window, point).
        x = joined([motion.values[0].transpose(1, 2, 0) for motion in motions]).mT
        u, u_rate = (joined([m.evaluate(m.inputs)[k].transpose(1, 2, 0) for m in motions]).mT for k in (0, 1))
        self.states, self.inputs = x @ BUMP, u @ BUMP
        self.region = np.array([self.states.min(axis=1), self.states.max(axis=1)])
        inside = ((self.region[0] <= rest) & (rest <= self.region[1])) | self.turning
        self.anchor = np.where(inside, rest, self.region.mean(axis=0))
        self._regress(x, u, u_rate @ BUMP)

    def _as_applied(self, log: Log, model: Plant) -> Log:
        """Its angles do not wrap, and its inputs are within their limits."""
        states = np.where(np.c_[self.turning], np.unwrap(log.states), log.states)
        ends = np.hsplit(model.value(LIMITS), 2) if LIMITS in model.parameters else (-np.inf, np.inf)
        return replace(log, states=states, inputs=log.inputs.clip(*ends))

    def _motion(self, log: Log, window: float | None) -> tuple[float, WindowMotion]:
        first = np.clip(log.time[-1] / 300, windows.SAMPLES * log.spacing, 100 * log.spacing)
        most = max(MOST // len(self.agents), MOST_EACH)
        length, found = split(
            log, window, first, lambda each, length: WindowMotion(each, length, 1).blur(), ENOUGH, most
        )
        return length, WindowMotion(found, length, 1)

    def _regress(self, x: Array, u: Array, u_rate: Array) -> None:
        """The regressors are those of `FittedPlant`, and then the inputs' rates, which stand for a delay."""
        z = np.array(signals(x - self.anchor[:, None, None], self.turning, np))
        placed = place_rules(z.min(axis=(1, 2)), z.max(axis=(1, 2)))
        self.rules = [rules for _, rules in placed]
        self.constant = self.prior.terms.numel()
        self.first_rule = self.constant + 1 + len(z)
        self.first_delay = self.first_rule + sum(map(len, self.rules))
        shape = 1 + len(u), len(self.log), self.first_delay + len(u)
        if np.prod(shape) > limits.REGRESSORS:
            cause = f"The fit would hold {np.prod(shape):,} numbers, and the limit is {limits.REGRESSORS:,}."
            raise ScenarioError("log", cause, "Give the logs of fewer agents, or a longer window.")
        self.table = np.zeros(shape)
        """(factor, window, regressor)"""
        factors = np.concatenate([np.ones_like(u[:1]), u]) * BUMP

        def put(first: int, values: Array) -> None:
            means = factors.swapaxes(0, 1) @ values.reshape(len(values), *u.shape[1:]).transpose(1, 2, 0)
            self.table[..., first : first + len(values)] = means.swapaxes(0, 1)

        put(self.constant, np.concatenate([np.ones_like(z[:1]), z]))
        shared = [Family(k, 1) for k in range(self.constant, self.first_rule)]
        for reads, rules in placed:
            shared.append(Family(shared[-1].columns.stop, len(rules), reads))
            put(shared[-1].first, rules.features(z) - rules.features(np.zeros(len(z))))
        self.families = [each._replace(factor=factor) for factor in range(len(factors)) for each in shared]
        self.delays = [Family(self.first_delay + k, 1) for k in range(len(u))]
        self.table[0, :, self.first_delay :] = u_rate.T

        known = np.concatenate([self._known(k, x, u) for k in range(len(self.logs))], axis=2)
        # A term of the prior that is not finite throughout the logs is left out.
        known[~(np.abs(known[:, 0]) < 1e100).all(axis=1)] = 0
        self.table[0, :, : self.constant], self.slopes = known[:, 0].T, np.nan_to_num(known[:, 1:])

    def _known(self, k: int, x: Array, u: Array) -> Array:
        own = self.log == k
        t = (self.logs[k].start + self.time[own, None] + POINTS * self.lengths[k] / 2).ravel()
        values = self.prior.at(self.agents[k], t, *(part[:, own].reshape(-1, len(t)) for part in (x, u)))
        with np.errstate(all="ignore"):
            return values.reshape(*values.shape[:2], -1, len(BUMP)) @ BUMP

    @property
    def nominal(self) -> Array:
        """(state, window): the rates by the prior."""
        return self.table[0, :, : len(self.rates)].T

    def candidates(self, state: int) -> list[Family]:
        """The families that this state's rate may have."""
        known = [Family(k, 1) for k, row in enumerate(self.prior.rows) if row == state]
        return [*self.families, *known, *self.delays]
