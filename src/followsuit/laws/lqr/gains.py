"""The gains: constant where the linearisation is, and otherwise scheduled along the motion."""

import contextlib
from functools import cached_property
from typing import NamedTuple

import numpy as np

from followsuit.caching import remember
from followsuit.errors import ScenarioError
from followsuit.laws.feedforward import FeedforwardPlan
from followsuit.laws.law import Design
from followsuit.laws.lqr.lag import slowed
from followsuit.laws.lqr.large_errors import turn_weights
from followsuit.laws.lqr.schedule import fit
from followsuit.laws.riccati import backward_roots, care, check_stabilisable, decay_rates, many_roots
from followsuit.parameters import Array, Indices, PerAgent
from followsuit.plants.arm import Arm

STEADY = 0.03
"""A gain that varies by less than this share is replaced by its mean."""
UNSEEN_WEIGHT = 0.01
"""On every state, as a share of Q, where a mode that does not decay may show in no output."""


class LqrGains(NamedTuple):
    parameters: dict[str, PerAgent]
    notes: list[str]
    A: Array
    """With `feedback`, which is B K: (time, chosen agent, state, state), at samples `step` apart."""
    feedback: Array
    step: float


class Linearised(NamedTuple):
    """Stacks of matrices, for the states that matter. B includes the degree h, and Q weighs the state."""

    A: Array
    B: Array
    Q: Array

    def __call__(self, index: int | slice) -> "Linearised":
        return Linearised(*(part[index] for part in self))


def gains(design: Design, plan: FeedforwardPlan) -> LqrGains:
    lag = (design.sample_time or 0.0) / 2 + (design.actuators.latency if design.actuators else 0.0)
    key = "lqr", design.cost.Q.tobytes(), design.cost.R.tobytes(), lag
    with np.errstate(all="ignore"):
        return remember(plan.nominal.derived, key, lambda: _Designer(design, plan).gains(lag))


class _Designer:
    def __init__(self, design: Design, plan: FeedforwardPlan) -> None:
        self.design, self.plan, self.nominal, self.problem = design, plan, plan.nominal, plan.problem
        self.kept, self.R, self.notes = self.problem.solver.array.relevant, design.cost.R, list[str]()
        self.step = self.nominal.times[1]

    def gains(self, lag: float) -> LqrGains:
        along, n = self._along_nominal(), self.problem.n
        if lag:
            self.R, self.notes = slowed(*along, self.R, lag, self.design.plant.inputs)
        parameters, K = self._fixed(along) or self._scheduled(along)
        K = np.broadcast_to(K, (self.nominal.within, *K.shape[-3:]))
        A, B, _ = along(slice(self.nominal.within))
        spread = np.eye(n)[self.kept]  # The states that do not matter get zeros.
        parameters["K"] = parameters["K"] @ spread
        if "K slopes" in parameters and len(self.kept) < n:
            parameters["K slopes"] = np.kron(np.eye(self.problem.m), spread.T) @ parameters["K slopes"]
        if self.plan.needed and (weights := self._turn_weights(A, B, K) @ spread).any():
            parameters["turn weights"] = weights / self.design.graph.degree[self.design.agents, None]
        return LqrGains(
            {name: PerAgent(value) for name, value in parameters.items()}, self.notes, A, B @ K, self.step
        )

    def _fixed(self, along: Linearised) -> tuple[dict[str, Array], Array] | None:
        """A gain of one algebraic equation, if that will do, and the chosen agents' rows of it.

        It is for the start if nothing changes. Without feedforward it is for the origin, if it damps the
        errors along the motion not much less than it would there.
        """
        chosen, everyone = self.nominal.chosen, self.problem.everyone
        varies = any(self.problem.model.slopes.varies_with)
        if not varies or all(np.ptp(part, axis=0).max() <= 1e-7 * np.abs(part).max() for part in along):
            K = self._constant(self._linearised(self.plan.start, 0.0, everyone), everyone)
            return {"K": K}, K[chosen]
        if not self.plan.needed:
            with contextlib.suppress(ScenarioError):
                origin = self._linearised(0 * self.plan.start, 0.0, everyone)
                K = self._constant(origin, everyone)
                promised = -np.linalg.eigvals((origin.A - origin.B @ K)[chosen]).real.max(axis=1)
                if (self._decay(along, K[chosen]) > 0.3 * promised).all():
                    return {"K": K}, K[chosen]
        return None

    def _turn_weights(self, A: Array, B: Array, K: Array) -> Array:
        """An angle may be a state or an input."""
        some, n, periodic = slice(None, None, len(A) // 30), self.problem.n, self._variables[1]
        inputs = K * self.design.graph.degree[self.design.agents[self.nominal.chosen], None, None]
        states = np.broadcast_to(np.eye(len(self.kept)), A.shape)
        angles = np.concatenate([states[some], inputs[some]], axis=2)[
            :, :, np.r_[periodic[self.kept], periodic[n:-1]]
        ]
        positions = np.isin(self.kept, self.problem.positions).astype(float)
        if isinstance(self.design.plant, Arm) or not (angles.size and positions.any()):
            return np.zeros(len(self.kept))
        return turn_weights(np.concatenate((A - B @ K)[some]), np.concatenate(angles), positions)

    def _linearised(self, points: Array, times: Array | float, agents: Indices) -> Linearised:
        design, problem, n = self.design, self.problem, self.problem.n
        slopes = problem.model.slopes(points, times, problem.values[agents])
        A, B, C = slopes[:, self.kept][..., self.kept], slopes[:, self.kept, n:], slopes[:, n:, self.kept]
        spare = problem.directions[agents][..., self.kept]
        Q = C.mT @ design.cost.Q @ C + design.cost.Q.diagonal().mean() * spare.mT @ spare
        return Linearised(A, B * design.graph.degree[design.agents[agents], None, None], Q)

    def _along_nominal(self) -> Linearised:
        """(time, chosen agent, ...). Where the model has no slopes, their mean stands in."""
        nominal, (times, agents, _) = self.nominal, self.nominal.points.shape
        times = times if any(self.problem.model.slopes.varies_with) else 1
        points, when = nominal.points[:times].reshape(times * agents, -1), nominal.times[:times]
        found = self._linearised(points, np.repeat(when, agents), np.tile(nominal.chosen, times))
        parts = [part.reshape(times, agents, *part.shape[1:]) for part in found]
        means = [np.nansum(part, axis=0) / np.isfinite(part).sum(axis=0) for part in parts]
        _require_finite(means[0])
        parts = [np.where(np.isnan(a), b, a) for a, b in zip(parts, means, strict=True)]
        return Linearised(*(np.broadcast_to(part, (len(nominal.times), *part.shape[1:])) for part in parts))

    def _constant(self, system: Linearised, agents: Indices) -> Array:
        (A, B, Q), design = system, self.design
        _require_finite(A)
        P = many_roots(A, B, Q, self.R).copy()
        extra = [0.0, UNSEEN_WEIGHT * design.cost.Q.max()] if design.plant.output_map else [0.0]
        for k in np.flatnonzero(np.isnan(P).any(axis=(1, 2))):
            self._require_stabilisable(A[k], B[k])
            for weight in extra:
                with contextlib.suppress(np.linalg.LinAlgError):
                    P[k] = care(A[k], B[k], Q[k] + weight * np.eye(len(A[k])), self.R)
                    modes = np.linalg.eigvals(A[k] - B[k] @ self._gain(B[k], P[k]))
                    if modes.real.max() < -1e-6 * np.abs(modes).max():
                        break
            if np.isnan(P[k]).any():
                raise self._no_root(agents[k])
        return self._gain(B, P)

    def _gain(self, B: Array, P: Array) -> Array:
        return np.asarray(np.linalg.solve(self.R, B.mT @ P), dtype=float)

    def _no_root(self, agent: int) -> ScenarioError:
        cause = f"The Riccati equation of agent {self.design.agents[agent] + 1} has no stabilising root."
        return ScenarioError("cost.Q", cause, "Give weight to every mode that does not decay.")

    def _require_stabilisable(self, A: Array, B: Array) -> None:
        try:
            check_stabilisable(A, B, [self.design.plant.states[k] for k in self.kept], "plant")
        except ScenarioError as error:
            if self.problem.nonlinear:
                error.fix += " If the plant steers only while it moves, keep the leader moving."
            raise

    def _decay(self, along: Linearised, K: Array) -> Array:
        within = along(slice(self.nominal.within))
        return decay_rates(within.A - within.B @ K, self.step)

    def _scheduled(self, along: Linearised) -> tuple[dict[str, Array], Array]:
        nominal, (A, B, Q) = self.nominal, along
        if not self.problem.whole:
            Q = Q + UNSEEN_WEIGHT * self.design.cost.Q.max() * np.eye(A.shape[-1])
        try:
            K = self._gain(B, backward_roots(A, B, Q, self.R, self.step))[: nominal.within]
        except np.linalg.LinAlgError:
            self._require_stabilisable(A[-1, 0], B[-1, 0])
            raise self._no_root(nominal.chosen[0]) from None
        parameters, fitted = {"K": K.mean(axis=0)}, K.mean(axis=0)
        if (np.ptp(K, axis=0) > 2 * STEADY * np.abs(K).max(axis=(0, 3))[..., None]).any():
            times = np.broadcast_to(nominal.times[:, None, None], (*A.shape[:2], 1))
            points = np.concatenate([nominal.points, times], axis=-1)[: nominal.within].swapaxes(0, 1)
            parameters, fitted = fit(points, K.swapaxes(0, 1), *self._variables)
            fitted = fitted.swapaxes(0, 1)
        if (rates := self._decay(along, fitted)).min() < 1e-6:
            self._require_stabilisable(A[0, rates.argmin()], B[0, rates.argmin()])
            agent = self.design.agents[nominal.chosen[rates.argmin()]] + 1
            self.notes.append(
                f"Along the leader's motion, the gain of agent {agent} lets some errors grow. Raise cost.Q."
            )
        return {name: each[nominal.nearest] for name, each in parameters.items()}, fitted

    @cached_property
    def _variables(self) -> tuple[Array, Array]:
        """Which of the states, inputs and time the gain takes as they are, and which as angles."""
        problem, slopes = self.problem, self.problem.model.slopes
        varies, some = np.array(slopes.varies_with), slice(0, self.nominal.within, self.nominal.within // 4)
        points = np.column_stack([self.nominal.points[some, 0], self.nominal.times[some]]) + 0.1
        values = problem.values[self.nominal.chosen[:1]]

        def at(turn: Array | float) -> Array:
            return slopes((points + turn)[:, :-1], (points + turn)[:, -1], values)

        turns = 2 * np.pi * np.eye(len(varies))
        periodic = np.array(
            [on and np.allclose(at(turn), at(0.0)) for on, turn in zip(varies, turns, strict=True)]
        )
        varies[problem.n : -1] = True  # The inputs tell where the motion goes next.
        return varies & ~periodic, periodic


def _require_finite(A: Array) -> None:
    if not np.isfinite(A).all():
        cause = "The plant has no linearisation along the leader's motion."
        raise ScenarioError("controller.kind", cause, 'Use "linear" with a gain of your own.')
