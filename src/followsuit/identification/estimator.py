"""Identification sample by sample."""

import math

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from followsuit.errors import ScenarioError
from followsuit.identification import nodes, windows
from followsuit.identification.model import ArmModel
from followsuit.identification.rows import ORDER, rows_of
from followsuit.identification.solution import solve
from followsuit.identification.splitting import check_seconds
from followsuit.identification.sums import Sums
from followsuit.identification.terms import Terms
from followsuit.plants.arm import Arm

TOP_SPEED = 3.0
"""How far (rad/s) the network's nodes reach for a joint that has no lower velocity limit."""


class Estimator:
    """Identifies an arm from samples as they arrive, in a fixed amount of memory. `estimator` returns it.

    Call `add` at every tick, and `model` whenever an estimate is wanted.
    """

    def __init__(
        self, arm: Arm, *, window: float | None = None, memory: float | None = None, network: bool = False
    ) -> None:
        self.window, self.memory = check_seconds("window", window), check_seconds("memory", memory)
        self._terms, self._rng = Terms(arm), np.random.default_rng(0)
        speed = np.minimum(arm.limits.velocity, TOP_SPEED)
        velocities = np.random.default_rng(1).uniform(-speed, speed, self._terms.poses.T.shape)
        self._nodes = nodes.place(np.hstack([self._terms.poses.T, velocities])) if network else None
        self._sums = Sums(self._terms, self._nodes)
        self._samples: list[np.ndarray] = []
        self._first, self._slot = math.nan, 0

    def add(self, t: float, angles: ArrayLike, torques: ArrayLike) -> None:
        """One sample: the time (s), each joint's angle (rad) and its torque (N m). Ticks may be uneven."""
        n = self._terms.joints
        sample = np.concatenate([[t], np.ravel(angles), np.ravel(torques)], dtype=float)
        if np.size(angles) != n or np.size(torques) != n or not np.isfinite(sample).all():
            cause = f"The sample at t = {t} is not {n} finite angles and {n} finite torques."
            raise ScenarioError("sample", cause, "Leave it out: gaps do no harm.")
        if self._samples:
            last = self._samples[-1]
            if t <= last[0]:
                cause = f"{t} does not come after {last[0]}."
                raise ScenarioError("t", cause, "Add samples in order of time.")
            sample[1 : 1 + n] -= 2 * np.pi * np.round((sample[1 : 1 + n] - last[1 : 1 + n]) / (2 * np.pi))
        else:
            self._first = t
        self._samples.append(sample)
        if self.window is None and len(self._samples) > windows.SAMPLES:
            self.window = windows.default_length(float(np.median(np.diff([s[0] for s in self._samples]))))
        while self.window and t >= self._first + self._slot * (self.window / 2) + self.window:
            self._close(self.window)

    def _close(self, length: float) -> None:
        """Takes in the oldest open window, and moves on to the next that has samples."""
        start, samples = self._first + self._slot * (length / 2), np.array(self._samples)
        inside = samples[samples[:, 0] < start + length]
        window = windows.fit_window(start + length / 2, length, inside[:, 0], *np.hsplit(inside[:, 1:], 2))
        if window:
            rows = rows_of(windows.WindowMotion([window], length, ORDER), self._terms, self._nodes, self._rng)
            self._sums.add(rows, math.exp(-length / 2 / self.memory) if self.memory else 1.0)
        del self._samples[: np.searchsorted(samples[:, 0], self._first + (self._slot + 1) * (length / 2))]
        self._slot = max(self._slot + 1, int((self._samples[0][0] - self._first) // (length / 2)))

    def model(self) -> ArmModel:
        """The estimate so far. Before the arm has moved it is the nominal model, with nothing revealed."""
        with threadpool_limits(1, "blas"):
            return ArmModel.of(self._terms, solve(self._sums))
