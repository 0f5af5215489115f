"""Samples of each agent's target, as the controller expects it to move."""

import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.engine.tape import stack
from followsuit.laws.law import Design
from followsuit.parameters import Array, Indices, select

SAMPLES = 120, 600
"""The fewest and the most. Between those there are `PER_SECOND`."""
PER_SECOND = 4
LONGEST = 600.0
"""No more of a run is previewed (s)."""
BEYOND = 1.25
"""The preview is so many times as long as the run, since a gain depends on what comes next."""


class Targets:
    def __init__(self, design: Design) -> None:
        self.design, span = design, min(design.duration, LONGEST)
        self.within = int(np.clip(PER_SECOND * span, *SAMPLES))
        """How many of the `times` fall within the run."""
        self.times = span / (self.within - 1) * np.arange(int(BEYOND * self.within), dtype=np.float64)
        self.path = Packed(select(design.paths.parameters, design.agents) if design.paths else {})
        self._motion = np.zeros((0, 0, 0))

    def sample(self, agents: Indices, depth: int, count: int | None = None) -> Array:
        """(time, agent, order, output) at the first `count` times. `agents` count within the design's."""
        design, times, outputs = self.design, self.times[:count], len(self.design.plant.outputs)
        if len(self._motion) < depth:
            self._motion = design.leader.motion(self.times, depth)
        motion = self._motion[:depth, :, :count]
        found = np.repeat(motion[:, :outputs].transpose(2, 0, 1)[:, None], len(agents), axis=1)
        found[:, :, 0] += design.offsets[agents, :outputs]
        if not (paths := design.paths):
            return found
        t, piece = SX.sym("t"), SX.sym("piece", paths.pieces.size if paths.pieces else 0)
        rows = [SX.sym("leader", len(paths.follows)) for _ in range(depth)]
        offsets = paths.derivatives(t, {**self.path.symbols, "piece": piece}, depth - 1, rows)
        evaluate = Points([t, stack(*rows), self.path.vector, piece], stack(*offsets))
        when, who = np.indices(found.shape[:2]).reshape(2, -1)
        followed = motion[:, list(paths.follows)].reshape(-1, len(times))[:, when]
        numbers, pieces = self.path.values[:, agents[who] % self.path.values.shape[1]], np.zeros((0, 1))
        if paths.pieces:
            pieces = paths.pieces.at(times[when], design.agents[agents[who]] % paths.pieces.table.shape[1])
        return found + evaluate(len(when), times[None, when], followed, numbers, pieces).T.reshape(
            found.shape
        )


def annihilator(targets: Array, order: int) -> tuple[Array, bool]:
    """The c for which r⁽ᴺ⁾ = Σ c_k r⁽ᵏ⁾ fits best, with N = `order`, and whether it fits exactly.

    c_0 is zero, so that r may also have any constant in it, as a plant's load may.
    """
    rows = np.moveaxis(targets[..., 1 : order + 1, :], -2, -1).reshape(-1, order)
    rows = rows[np.isfinite(rows).all(axis=1)]
    sizes = np.linalg.norm(rows, axis=0)
    sizes = np.where(sizes > 1e-12 * sizes.max(), sizes, np.inf)
    lower, highest = rows[:, :-1] / sizes[:-1], rows[:, -1] / sizes[-1]
    fitted = np.linalg.lstsq(lower, highest, rcond=1e-9)[0]
    exact = bool(np.linalg.norm(lower @ fitted - highest) < 1e-7)
    return np.append(0.0, fitted / sizes[:-1] * np.linalg.norm(rows[:, -1])), exact
