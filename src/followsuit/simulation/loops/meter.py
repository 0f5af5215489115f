"""Accumulates the metrics at every tick."""

from collections.abc import Sequence
from dataclasses import dataclass

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.program import Assign, Body, If, Reduce, Statement
from followsuit.engine.tape import stack
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.own_metrics import Reduction
from followsuit.simulation.structure import Structure

Weights = tuple[SX | float, SX | float]
"""Of the last tick's value and of this one's, in a running sum."""


def weighed(weights: Weights, last: SX, now: SX) -> SX:
    return weights[0] * last + weights[1] * now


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


@dataclass(frozen=True, eq=False)
class Seen:
    """One agent at a tick."""

    x: SX
    target: SX
    """Of the shared signals."""
    u: SX
    state_cost_before: SX
    """By the graph that was in force until this tick."""
    state_cost: SX
    metrics_before: SX
    """The scenario's own metrics, with the input that acted until this tick."""
    metrics: SX


class Tally:
    """A group's own running sums. `products` is ∫ u_a u_b for each of `Structure.pairs`, in each phase."""

    def __init__(
        self, group: GroupFields, products: int, metrics: Sequence[tuple[str, Reduction, bool]]
    ) -> None:
        table = group.table
        self.cost, self.peak, self.variation = (table.field(kept=True) for _ in range(3))
        self.saturated = table.field(0 if group.equations.limits is None else 1, kept=True)
        self.products = table.field(products, kept=True)
        self.last_input, self.last_cost = table.field(group.equations.u.numel()), table.field()
        self.own = [entry for entry in metrics if entry[0] in group.equations.metrics]
        start = [-np.inf if reduction in ("max", "min") else 0.0 for _, reduction, _ in self.own]
        self.metrics = group.wiring.fill(table, len(start), lambda _: np.array(start)[:, None], kept=True)
        """For each of the `own` metrics, a sum or a maximum. A minimum is that of the negatives."""
        self.last_metrics = table.field(len(start))

    def with_metrics(self, tick: Tick, seen: Seen) -> SX:
        """`metrics`, after this tick."""
        found = []
        for k, (_, reduction, windowed) in enumerate(self.own):
            total, last, now, counts = self.metrics[k], self.last_metrics[k], seen.metrics[k], tick.in_window
            match reduction:
                case "max" | "min":
                    new = ca.fmax(total, now if reduction == "max" else -now)
                case "mean":
                    new = total + weighed(tick.means, last, now)
                case "rms":
                    new = total + weighed(tick.means, last**2, now**2)
                case "integral":
                    new, counts = total + weighed(tick.states, last, seen.metrics_before[k]), tick.varied
            found.append(ca.if_else(counts, new, total) if windowed else new)
        return stack(*found)


class Meter:
    """Each group runs `observe` for a tick, and then the hub runs `absorb`.

    Errors are summed about the last tick's mean, so that close agreement is not lost to rounding.
    """

    def __init__(self, wiring: Wiring, groups: Sequence[GroupFields], structure: Structure) -> None:
        hub = self.hub = wiring.hub
        self.pairs, self.phases = structure.pairs, max(1, structure.phases)
        self.tallies = {
            group: Tally(group, len(self.pairs) * self.phases, structure.metrics) for group in groups
        }
        self.outputs = groups[0].equations.outputs
        self.tools = all(group.equations.tool is not None for group in groups)
        self.continuous = not structure.sampled
        self.across_runs = wiring.program.across_runs
        self.share = wiring.shared(lambda setup: 1 / setup.system.graph.agents)
        self.band = wiring.shared(lambda setup: setup.system.settings.settling_band)
        self.centre = hub.field(self.outputs + 3 * self.tools)
        self.totals, self.last = hub.field(4), hub.field(4)
        """Over the window: the weight, and the mean squares of error, disagreement and tool drift."""
        self.span, self.weight, self.peak, self.entered, self.settled = (hub.field() for _ in range(5))
        self.last_worst, self.last_time, self.turned = (hub.field() for _ in range(3))
        """The `peak` counts once the worst error has `entered` the band and then `turned` to rise."""
        self.sums: dict[Tick, tuple[SX, SX]] = {}

    def _sums(self, tick: Tick) -> tuple[SX, SX]:
        if tick not in self.sums:
            self.sums[tick] = self.hub.field(), self.hub.field(self.centre.numel() + 1 + self.tools)
        return self.sums[tick]

    def observe(self, tick: Tick, group: GroupFields, seen: Seen) -> list[Statement]:
        tally, equations, u = self.tallies[group], group.equations, seen.u

        def products(v: SX) -> SX:
            return stack(*(v[a] * v[b] if b < v.numel() else SX(0) for a, b in self.pairs))

        cost = weighed(tick.states, tally.last_cost, seen.state_cost_before)
        cost += weighed(tick.inputs, group.input_cost(tally.last_input), group.input_cost(u))
        added = weighed(tick.inputs, products(tally.last_input), products(u))
        added = stack(*(ca.if_else(tick.phase == phase, added, 0) for phase in range(self.phases)))
        pairs = [
            (tally.cost, tally.cost + cost),
            (tally.products, tally.products + added),
            (tally.peak, ca.fmax(tally.peak, ca.mmax(ca.fabs(u)))),
            (tally.last_input, u),
            (tally.last_cost, seen.state_cost),
            (tally.metrics, tally.with_metrics(tick, seen)),
            (tally.last_metrics, seen.metrics),
        ]
        if equations.limits is not None:
            low, high = equations.limits
            at_limit = (ca.mmax(ca.logic_or(v <= low, v >= high)) for v in (tally.last_input, u))
            pairs.append((tally.saturated, tally.saturated + weighed(tick.means, *at_limit)))

        error = wrap(group.shared(seen.x) - seen.target, equations.wrapped)[: self.outputs]
        gaps = [error - self.centre[: self.outputs]]
        if self.tools:
            y = equations.x[: self.outputs]
            here, there = (
                ca.substitute(equations.tool, y, at[: self.outputs]) for at in (seen.x, seen.target)
            )
            gaps.append(here - there - self.centre[self.outputs :])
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
            spread = squares[0] - ca.sumsqr(mean[: self.outputs])
            drift = squares[1] - ca.sumsqr(mean[self.outputs :]) if self.tools else SX(0)
            now = stack(SX(1), spread + ca.sumsqr((self.centre + mean)[: self.outputs]), spread, drift)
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
            turned = ca.logic_or(self.turned, ca.logic_and(self.entered, worst > self.last_worst))
            entering = ca.logic_and(inside, self.last_worst > self.band)
            always = Assign(
                (self.settled, ca.if_else(entering, entry, self.settled)),
                (self.entered, entered),
                (self.turned, turned),
                (self.peak, ca.if_else(self.turned, ca.fmax(self.peak, worst), worst)),
                (self.weight, self.weight + tick.means[0] + tick.means[1]),
                (self.last_worst, worst),
                (self.last_time, tick.time),
                where=self._mask(tick),
            )
            body += [If(tick.in_window, [window]), always]
        return body
