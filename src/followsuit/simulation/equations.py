"""The traced equations of an agent and of the leader, apart from their numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.carrying.grips import SIGNALS, GripEquations
from followsuit.engine.arithmetic import between, wrap
from followsuit.engine.packing import symbolic
from followsuit.engine.tape import Tape, column, stack
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent, moving_offset
from followsuit.laws.law import Law
from followsuit.laws.mistakes import check_symbols, input_of
from followsuit.laws.trace import Trace
from followsuit.parameters import Array
from followsuit.plants.arm import require_arm
from followsuit.plants.leader import Leader
from followsuit.plants.path import Path
from followsuit.plants.plant import NOISE, Plant
from followsuit.plants.tool import GRIP_WRENCH
from followsuit.simulation.coupling import CouplingTerms
from followsuit.simulation.digest import Digest
from followsuit.simulation.own_metrics import Metric, components

OWNERS = ("plant", "model", "law", "path", "agent", "leader")

Name: TypeAlias = tuple[str, str]
"""Whose parameter, and which."""
Values: TypeAlias = Mapping[Name, Array]
"""Each with a row per agent, or one row for all."""
Pattern: TypeAlias = tuple[tuple[Name, tuple[int, ...], bytes, bool], ...]


def pattern(values: Values) -> Pattern:
    """What the equations may depend on: shapes, which entries are not zero, and whether any is finite."""
    found = []
    for (owner, name), value in values.items():
        flat = value.reshape(len(value), -1)
        # Plain Python is quicker for the one short row that most parameters are.
        sizes = (flat[0] if len(flat) == 1 else np.abs(flat).max(axis=0)).tolist()
        if any(map(math.isnan, sizes)):
            key = "controller" if owner == "law" else "plant"
            raise ScenarioError(key, f"The {owner}'s parameter '{name}' holds a NaN.", "Correct its values.")
        finite = any(map(math.isfinite, sizes)) or bool(np.isfinite(flat).any())
        found.append(((owner, name), value.shape[1:], bytes(map(bool, sizes)), finite))
    return tuple(found)


class Traced:
    """`symbols` has a column for the `used` entries of each parameter.

    Two are equal if all that they hold is, which `_seal` works out.
    """

    key: str

    def __init__(self, shapes: Pattern) -> None:
        self.shapes = shapes
        self.symbols: dict[Name, SX] = {}
        self.used: dict[Name, list[int]] = {}
        self.p: dict[str, dict[str, SX]] = {owner: {} for owner in OWNERS}
        for name, shape, nonzero, _ in shapes:
            used = self.used[name] = [k for k, flag in enumerate(nonzero) if flag]
            self.symbols[name], self.p[name[0]][name[1]] = symbolic(name[1], shape, used)

    def _seal(self) -> Digest:
        """The entries of `p` follow from the shapes, and are many."""
        digest = Digest({name: part for name, part in vars(self).items() if name != "p"})
        self.key = digest.key
        return digest

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Traced) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class LeaderEquations(Traced):
    """`state` and `rate` are expressions of t, the leader's own state z, and the `piece` in force."""

    def __init__(self, shapes: Pattern, leader: Leader) -> None:
        super().__init__(shapes)
        self.t, self.z, self.pieces = SX.sym("t"), SX.sym("z", len(leader.initial)), leader.pieces
        self.piece = SX.sym("piece", leader.pieces.size if leader.pieces else 0)
        p = {**self.p["leader"], "piece": self.piece}
        self.state = column(leader.state(self.t, self.z, p))
        self.rate = column(leader.rate(self.t, self.z, p))
        self._seal()

    def derivative(self, value: SX) -> SX:
        return ca.jtimes(value, ca.vertcat(self.t, self.z), ca.vertcat(1, self.rate))


@dataclass(frozen=True)
class Tracing:
    """All that an agent's equations depend on, besides its plant, model, law, offsets and metrics."""

    shapes: Pattern
    sampled: bool
    encoders: bool
    leader: tuple[str, ...]
    """The labels of the leader's state."""
    carried: bool = False
    """Whether the arm is joined to an object that moves by itself."""
    wrist_sensor: bool = False
    signed: bool = False
    """Whether some weights are negative."""
    position: tuple[str, ...] = ()
    """The signals that place an agent, if neighbours are found by distance."""
    talkative: bool = False
    """Whether it sends its state even if its law does not, for neighbours with other laws."""
    relay_depth: int = 0
    """It relays at least so many derivatives of the leader's motion, likewise."""


class AgentEquations(Traced):
    """The true plant's expressions, in (t, x, u), and the `trace` of the law, which sees only the model.

    `rate` also has the process `noise`, and the `terms` that the fold of the `coupling` gives. `offset` is
    the true one, in `truth`. The scenario's own `metrics` also use the `leader`, the `local_error`, and
    symbols for the law's signals that are `watched`.
    """

    def __init__(
        self,
        how: Tracing,
        plant: Plant,
        model: Plant,
        law: Law,
        path: Path | None,
        metrics: Sequence[Metric],
        terms: CouplingTerms | None,
    ) -> None:
        super().__init__(how.shapes)
        self.t, self.x, self.u = SX.sym("t"), SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
        self._trace_coupling(plant, terms)
        self._trace_grip(plant, how.carried)
        self._trace_plant(plant)
        self._trace_offset(how, plant, path)
        self._trace_law(how, model, law, path)
        self.plain = not (plant.output_map or model.output_map or self.truth.leader_state)
        """Whether, given an exact measurement, the law's local error is the true one."""
        self._trace_metrics(how, plant, metrics)
        named = plant.signals(self.x, self.p["plant"]) if self.trace.sensed or how.position else {}
        self.position = stack(*(named[name] for name in how.position))
        self.sensed = stack(*(named[name] for name in self.trace.sensed))
        """The true values of what the neighbours sense."""

        known = [self.t, self.x, self.u, self.noise, self.leader, self.local_error, self.watched]
        digest = self._seal()
        known += [*self.symbols.values(), self.trace.symbols(), self.truth.symbols()]
        known += [self.coupling.symbols()] if self.coupling else []
        known += [self.terms, self.grip.state, self.grip.whole] if self.grip else []
        check_symbols(law, self.trace, digest.tape, digest.symbols, stack(*known))
        self.size = len(digest.tape.operations)
        self.signals = {name: value.numel() for name, value in self.trace.signals().items()}
        """How many rows each of the law's signals has."""
        self.signals |= SIGNALS if self.grip else {}
        self.edge_signals = {
            name: m.symbols.numel() for c in self.trace.channels for name, m in c.memory.items()
        }
        self.needs_ticks = not how.sampled and (self.trace.needs_ticks or _signs_what_it_hears(self.trace))

    def _trace_coupling(self, plant: Plant, terms: CouplingTerms | None) -> None:
        """To the plant, each term is a parameter that is zero. Here its sum over the edges stands in."""
        self.coupling, self.terms, self.timed_terms, self.term_names = None, stack(), stack(), list[str]()
        if terms:
            p = self.p["plant"]
            self.coupling = terms.traced(self.t, plant.signals(self.x, p))
            self.terms, self.term_names = self.coupling.heard(), list(terms.names)
            p.update(zip(terms.names, ca.vertsplit(self.terms), strict=True))
            *_, timed = ca.extract_parametric(self.coupling.folds[0].step, self.t, {"extract_trivial": True})
            self.timed_terms = stack(*timed)
            """The parts of the terms that depend on time alone, whose jumps the integrator must find."""

    def _trace_grip(self, plant: Plant, carried: bool) -> None:
        """The `terms` are then the object's pull on the tool."""
        self.grip = None
        if carried:
            self.terms = self.p["plant"][GRIP_WRENCH] = SX.sym("pull", 6)
            self.grip = GripEquations.of(require_arm(plant), self.x, self.p["plant"])

    def _trace_plant(self, plant: Plant) -> None:
        p, x = self.p["plant"], self.x
        noisy = [k for k in range(x.numel()) if NOISE in p and not p[NOISE][k].is_zero()]
        self.noise = SX.sym("noise", len(noisy))
        self.rate = column(plant.disturbed(self.t, x, plant.delivered(self.t, self.u, p), p))
        self.least_scales = plant.least_scales
        self.intensity = stack(*(p[NOISE][row] for row in noisy))
        for k, row in enumerate(noisy):
            self.rate[row] += self.noise[k]
        self.limits, self.measured, self.shared = (
            plant.input_limits(p),
            plant.measure(x, p),
            plant.share(x, p),
        )
        self.outputs, self.wrapped = len(plant.outputs), plant.wrapped
        self.tool = plant.tool(x[: self.outputs], p) if self.outputs <= x.numel() else None
        """At the outputs, which are then the leading states."""

    def _trace_offset(self, how: Tracing, plant: Plant, path: Path | None) -> None:
        truth = self.truth = Trace(SX.sym("t"), None, stack())
        self.offset, self.moves = self.p["agent"]["offset"], path is not None
        if path:
            orders = range(1 + plant.shared_rates) if path.follows else ()
            leader = [truth.leader(order, len(how.leader))[list(path.follows)] for order in orders]
            moved = moving_offset(truth, path, truth.t, self.p["path"], plant.shared_rates, leader)
            self.offset = self.offset + stack(*moved)

    def _trace_law(self, how: Tracing, model: Plant, law: Law, path: Path | None) -> None:
        p, measured = self.p, model.encoded if how.encoders else len(model.states)
        dt = SX.sym("dt") if how.sampled else None
        trace = self.trace = Trace(
            SX.sym("t"), dt, SX.sym("measurement", measured), SX.sym("wrench", 6 * how.wrist_sensor)
        )
        trace.signed = how.signed
        moving = (path, p["path"]) if path else None
        agent = Agent(trace, model, p["law"], p["model"], p["agent"]["offset"], moving, how.leader)
        trace.input = input_of(law, agent)
        if "safety" in p["agent"]:
            from followsuit.laws.safety import filtered

            trace.input = filtered(agent, trace.input, how.position, p["agent"]["safety"])
        if how.talkative:
            _ = agent.error
        self.relay_depth = agent.finish(how.relay_depth, p["agent"]["heartbeat"])

    def _trace_metrics(self, how: Tracing, plant: Plant, metrics: Sequence[Metric]) -> None:
        self.leader = SX.sym("leader", len(how.leader) if metrics else 0)
        self.local_error = SX.sym("error", self.shared.numel() if metrics else 0)
        self.watched, self.watched_values, self.metrics = stack(), stack(), dict[str, SX]()
        self.names: tuple[str, ...] = ()
        """All that a metric could use."""
        self.watched_names: list[str] = []
        if not metrics:
            return
        errors = wrap(self.shared - self.leader[: self.shared.numel()] - self.offset, self.wrapped)
        values = {"t": self.t, **plant.named(self.x, self.p["plant"])}
        for pattern, names, column_ in (
            ("{}", plant.inputs, self.u),
            ("{}", plant.shared, self.shared),
            ("leader.{}", how.leader, self.leader),
            ("error_{}", plant.shared, errors),
            ("e_{}", plant.shared, self.local_error),
        ):
            values = {pattern.format(name): column_[k] for k, name in enumerate(names)} | values
        signals = {k: v for k, v in components(self.trace.signals()).items() if k not in values}
        self.names = (*values, *signals)
        taken = [metric for metric in metrics if set(metric.names) <= set(self.names)]
        watched = self.watched_names = [
            name for name in signals if any(name in metric.names for metric in taken)
        ]
        self.watched, self.watched_values = SX.sym("watched", len(watched)), stack(*map(signals.get, watched))
        values |= {name: self.watched[k] for k, name in enumerate(watched)}
        self.metrics = {metric.name: metric.value(values) for metric in taken}

    @property
    def idle_terms(self) -> set[str]:
        """Those of the coupling that neither the plant nor a metric uses."""
        used, symbols = stack(self.rate, *self.metrics.values()), ca.vertsplit(self.terms)
        return {n for n, term in zip(self.term_names, symbols, strict=False) if not ca.depends_on(used, term)}

    def limited(self, u: SX) -> SX:
        return u if self.limits is None else between(u, *self.limits)


def _signs_what_it_hears(trace: Trace) -> bool:
    """Whether the input jumps with the sign of something that the agent hears."""
    tape = Tape.of([trace.input, *(fold.step for fold in trace.folds)])
    heard = tape.depends(stack(trace.heard(), *(channel.heard for channel in trace.channels)))
    return any(o.code == ca.OP_SIGN and on for o, on in zip(tape.operations, heard, strict=True))
