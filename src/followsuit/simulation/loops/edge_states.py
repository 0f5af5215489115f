"""Carries the memory on a group's edges through a Dormand-Prince step, under continuous feedback."""

from collections.abc import Callable, Iterable, Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.integration import dormand_prince as scheme
from followsuit.engine.program import Assign, Edges, LaneTable, Reduce, Statement
from followsuit.simulation.loops.folding import EdgeMemory


class _State:
    """A memory at the step's start (`y`) and at its `end`, its slopes, and its largest size so far."""

    def __init__(self, kept: EdgeMemory) -> None:
        self.table, self.point, self.rate = kept.table, kept.value, kept.rate
        self.y, self.end, self.largest, *self.k = (
            kept.table.field(kept.value.numel()) for _ in range(3 + len(scheme.NODES))
        )

    def blend(self, weights: Sequence[SX | float]) -> SX:
        return sum((weight * k for weight, k in zip(weights, self.k, strict=False)), SX.zeros(self.y.shape))


class EdgeStates:
    """Each method gives statements for a pass over the group's `table`. There are none without memory."""

    def __init__(self, table: LaneTable, memory: Iterable[EdgeMemory], dt: SX, tolerance: SX) -> None:
        self.table, self.dt, self.tolerance = table, dt, tolerance
        self.states = [*map(_State, memory)]

    def _each(self, work: Callable[[_State], Assign]) -> list[Statement]:
        on_edges = [work(state) for state in self.states if state.table is not self.table]
        own = [work(state) for state in self.states if state.table is self.table]
        return [*own, Edges(self.table, on_edges)] if on_edges else [*own]

    def begin(self) -> list[Statement]:
        return self._each(lambda s: Assign((s.y, s.point)))

    def move(self, weights: Sequence[SX | float]) -> list[Statement]:
        return self._each(lambda s: Assign((s.point, s.y + self.dt * s.blend(weights))))

    def keep(self, stage: int, where: SX | None = None) -> list[Statement]:
        return self._each(lambda s: Assign((s.k[stage], s.rate), where=where))

    def end(self, error: SX) -> list[Statement]:
        """At the last stage: adds the square of the scaled error to the maximum `error`."""
        if not self.states:
            return []
        worst = self.table.field()

        def judge(s: _State) -> Assign:
            # A memory that starts at zero is measured against what it may gain in a hundred such steps.
            scale = (
                s.largest + ca.fabs(s.point) + 100 * ca.fabs(s.point - s.y) * (ca.fabs(s.point) > s.largest)
            )
            own = ca.sumsqr(self.dt * s.blend(scheme.ERROR) / (self.tolerance * scale + 1e-30))
            return Assign((worst, ca.fmax(worst, ca.if_else(own < ca.inf, own, ca.inf))), (s.end, s.point))

        return [Assign((worst, 0)), *self._each(judge), Reduce("max", error, worst)]

    def accept(self, where: SX | None) -> list[Statement]:
        return self._each(
            lambda s: Assign(
                (s.y, s.end), (s.k[0], s.k[-1]), (s.largest, ca.fmax(s.largest, ca.fabs(s.end))), where=where
            )
        )
