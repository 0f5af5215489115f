"""Accumulates the metrics at every tick."""

from collections.abc import Sequence
from dataclasses import dataclass

import casadi as ca
from casadi import SX

from followsuit.engine.program import Assign, Body, If, Reduce, Statement
from followsuit.engine.tape import stack
from followsuit.simulation.loops.members import Part
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.setup import Setup

Weights = tuple[SX | float, SX | float]
"""Of the last tick's value and of this one's, in a running sum."""


@dataclass(frozen=True, eq=False)
class Tick:
    """An instant at which the metrics look, as expressions of the hub."""

    time: SX
    active: SX
    in_window: SX
    varied: SX
    """Whether the change since the last tick lies in the window."""
    phase: SX
    """The graph's phase since the last tick."""
    states: Weights
    inputs: Weights
    means: Weights


class Tally:
    """A cohort's own running sums. `products` is ∫ u_a u_b for each of `Setup.pairs`, in each phase."""

    def __init__(self, part: Part, products: int) -> None:
        table = part.table
        self.cost, self.peak, self.variation = (table.field(kept=True) for _ in range(3))
        self.saturated = table.field(0 if part.equations.limit is None else 1, kept=True)
        self.products = table.field(products, kept=True)
        self.last_input, self.last_cost = table.field(part.equations.u.numel()), table.field()


class Meter:
    """Each cohort runs `observe` for a tick, and then the hub runs `absorb`.

    Errors are summed about the last tick's mean, so that close agreement is not lost to rounding.
    """

    def __init__(self, wiring: Wiring, parts: Sequence[Part], example: Setup) -> None:
        hub = self.hub = wiring.hub
        self.pairs, self.phases = example.pairs, max(1, len(example.system.phases))
        self.tallies = {part: Tally(part, len(self.pairs) * self.phases) for part in parts}
        self.tracked = min(part.equations.plant.tracked for part in parts)
        self.tools = all(part.equations.tool is not None for part in parts)
        self.continuous = example.system.sample_time is None
        self.across_runs = wiring.program.across_runs
        self.share = wiring.shared(lambda setup: 1 / setup.system.graph.agents)
        self.band = wiring.shared(lambda setup: setup.system.settings.settling_band)
        self.centre = hub.field(self.tracked + 3 * self.tools)
        self.totals, self.last = hub.field(4), hub.field(4)
        """Over the window: the weight, and the mean squares of error, disagreement and tool drift."""
        self.span, self.weight, self.peak, self.entered, self.settled = (hub.field() for _ in range(5))
        self.last_worst, self.last_time = hub.field(), hub.field()
        self.sums: dict[Tick, tuple[SX, SX]] = {}

    def _sums(self, tick: Tick) -> tuple[SX, SX]:
        if tick not in self.sums:
            self.sums[tick] = self.hub.field(), self.hub.field(self.centre.numel() + 1 + self.tools)
        return self.sums[tick]

    def observe(self, tick: Tick, part: Part, x: SX, target: SX, u: SX, state_cost: SX) -> list[Statement]:
        tally, equations = self.tallies[part], part.equations

        def weighed(weights: Weights, last: SX, now: SX) -> SX:
            return weights[0] * last + weights[1] * now

        def products(v: SX) -> SX:
            return stack(*(v[a] * v[b] if b < v.numel() else SX(0) for a, b in self.pairs))

        cost = weighed(tick.states, tally.last_cost, state_cost)
        cost += weighed(tick.inputs, part.input_cost(tally.last_input), part.input_cost(u))
        added = weighed(tick.inputs, products(tally.last_input), products(u))
        added = stack(*(ca.if_else(tick.phase == phase, added, 0) for phase in range(self.phases)))
        pairs = [
            (tally.cost, tally.cost + cost),
            (tally.products, tally.products + added),
            (tally.peak, ca.fmax(tally.peak, ca.mmax(ca.fabs(u)))),
            (tally.last_input, u),
            (tally.last_cost, state_cost),
        ]
        if equations.limit is not None:
            at_limit = (ca.mmax(ca.fabs(v) >= equations.limit) for v in (tally.last_input, u))
            pairs.append((tally.saturated, tally.saturated + weighed(tick.means, *at_limit)))

        error = (x - target)[: self.tracked]
        gaps = [error - self.centre[: self.tracked]]
        if self.tools:
            here, there = (ca.substitute(equations.tool, equations.x, state) for state in (x, target))
            gaps.append(here - there - self.centre[self.tracked :])
        change = ca.if_else(ca.logic_and(tick.varied, tick.active), ca.norm_1(u - tally.last_input), 0)
        worst, sums = self._sums(tick)
        window: Body = [
            Reduce("sum", sums, stack(*gaps, *map(ca.sumsqr, gaps))),
            Assign((tally.variation, tally.variation + change)),
        ]
        return [
            If(tick.in_window, window),
            Reduce("max", worst, ca.mmax(ca.fabs(error))),
            Assign(*pairs, where=self._mask(tick)),
        ]

    def _mask(self, tick: Tick) -> SX | None:
        """One run alone only gets here while it is active."""
        return tick.active if self.across_runs else None

    def absorb(self, *ticks: Tick) -> list[Statement]:
        """For ticks that were observed in one pass, in their order."""
        body: list[Statement] = []
        for tick in ticks:
            worst, sums = self._sums(tick)
            mean, squares = self.share * sums[: self.centre.numel()], self.share * sums[self.centre.numel() :]
            spread = squares[0] - ca.sumsqr(mean[: self.tracked])
            drift = squares[1] - ca.sumsqr(mean[self.tracked :]) if self.tools else SX(0)
            now = stack(SX(1), spread + ca.sumsqr((self.centre + mean)[: self.tracked]), spread, drift)
            window = Assign(
                (self.totals, self.totals + tick.means[0] * self.last + tick.means[1] * now),
                (self.last, now),
                (self.span, self.span + tick.varied * (tick.time - self.last_time)),
                *([(self.centre, self.centre + mean)] if tick is ticks[-1] else []),
                where=ca.logic_and(tick.in_window, tick.active),
            )
            inside, entry = worst <= self.band, tick.time
            if self.continuous:
                entry -= (tick.time - self.last_time) * (self.band - worst) / (self.last_worst - worst)
            entered = ca.logic_or(self.entered, inside)
            entering = ca.logic_and(inside, self.last_worst > self.band)
            always = Assign(
                (self.settled, ca.if_else(entering, entry, self.settled)),
                (self.entered, entered),
                (self.peak, ca.if_else(entered, ca.fmax(self.peak, worst), 0)),
                (self.weight, self.weight + tick.means[0] + tick.means[1]),
                (self.last_worst, worst),
                (self.last_time, tick.time),
                where=self._mask(tick),
            )
            body += [If(tick.in_window, [window]), always]
        return body
