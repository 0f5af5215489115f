"""The log that a run's controllers can keep: what they measure, and the inputs that they give."""

import numpy as np

from followsuit.identification.log import Log
from followsuit.parameters import Array
from followsuit.simulation.learner import Observed
from followsuit.simulation.system import System

IMPULSE = "_impulse"
"""The memory in which a law keeps the integral of its input."""
SPACING, FEWEST, MOST = 0.01, 3000, 30_000
"""The seconds between samples, unless a whole run would then have fewer or more than these."""


class RunLog:
    def __init__(self, system: System) -> None:
        duration, self.system = system.settings.duration, system
        self.spacing = max(
            float(np.clip(SPACING, duration / MOST, duration / FEWEST)), system.sample_time or 0
        )
        self._samples: list[tuple[float, Array, Array]] = []

    def follow(self, run: Observed, until: float) -> None:
        """Advances the run, and samples it on the way."""
        while (due := len(self._samples) * self.spacing) <= until and not run.failed():
            run.advance(due)
            self._samples.append((run.time(), run.measured(), run.read(IMPULSE)))
        run.advance(until)

    def logs(self) -> dict[int, Log]:
        """By agent, from zero."""
        t, x, impulses = (np.stack(part, axis=-1) for part in zip(*self._samples, strict=True))
        t, first = np.unique(t, return_index=True)
        u = np.gradient(impulses[..., first], t, axis=-1) if len(t) > 1 else impulses[..., first]
        # Under sampling, a measurement is a tick old when it is read.
        late, logs = self.system.sample_time or 0.0, {}
        for group in self.system.groups:
            n, m = len(group.model.states), len(group.model.inputs)
            for i in group.agents.tolist():
                inputs = np.array([np.interp(t - late, t, row) for row in u[i, :m]])
                logs[i] = Log(f"the run of agent {i + 1}", t, x[i, :n][:, first], inputs, start=-late)
        return logs
