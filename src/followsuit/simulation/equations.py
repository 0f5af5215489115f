"""The traced equations of an agent and of the leader, apart from their numbers."""

import hashlib
import math
import warnings
from collections.abc import Mapping
from typing import TypeAlias

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.program import Body, walk
from followsuit.engine.storage import writes
from followsuit.engine.tape import Tape, column, keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Law
from followsuit.laws.trace import Trace
from followsuit.parameters import Array
from followsuit.phrases import count
from followsuit.plants.leader import Leader
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant

Name: TypeAlias = tuple[str, str]
"""Whose parameter (plant, law, path, agent or leader), and which."""
Values: TypeAlias = Mapping[Name, Array]
"""Each with a row per agent, or one row for all."""
Pattern: TypeAlias = tuple[tuple[Name, tuple[int, ...], bytes, bool], ...]

_MISTAKES = {
    "truth value": ("branches on a symbol, which has no value yet", "Use casadi.if_else, fmin or fmax."),
    "matrices are not iterable": (
        "loops over a column, or unpacks one",
        "Index it, or use casadi.vertsplit.",
    ),
    "incompatible dimensions": (
        "multiplies matrices whose shapes do not match",
        "A flat array counts as a column, so write a row as np.array([[1, 2]]).",
    ),
}
"""By the words in CasADi's error: the cause and the fix."""


def pattern(values: Values) -> Pattern:
    """What the equations may depend on: shapes, which entries are not zero, and whether any is finite."""
    return tuple(
        (name, value.shape[1:], value.any(axis=0).tobytes(), not np.isinf(value).all())
        for name, value in values.items()
    )


class Equations:
    """`symbols` has a column for the `used` entries of each parameter. Equal `key`s mean equal equations."""

    key: str

    def __init__(self, shapes: Pattern) -> None:
        self.shapes = shapes
        self.symbols: dict[Name, SX] = {}
        self.used: dict[Name, list[int]] = {}
        self.p: dict[str, dict[str, SX]] = {
            owner: {} for owner in ("plant", "law", "path", "agent", "leader")
        }
        for name, shape, nonzero, _ in shapes:
            used = self.used[name] = [k for k, flag in enumerate(nonzero) if flag]
            self.symbols[name], entries = SX.sym(name[1], len(used)), SX.zeros(len(nonzero))
            if used:
                entries[used] = self.symbols[name]
            self.p[name[0]][name[1]] = ca.reshape(entries, math.prod(shape[1:]), (*shape, 1)[0]).T

    def _seal(self, symbols: list[SX], tape: Tape, steps: Body, *facts: object) -> None:
        number = {key: k for k, key in enumerate(keys(stack(*self.symbols.values(), *symbols)))}
        digest = hashlib.sha256(repr((self.shapes, facts)).encode())
        for part, written in [(tape, []), *((getattr(s, "tape", None), writes(s)) for s in walk(steps))]:
            operations = part.operations if part else ()
            plain = [(c, a, number[int(v)] if c == ca.OP_INPUT else v) for c, a, v in operations]
            digest.update(repr((plain, [number[key] for key in written])).encode())
        self.key = digest.hexdigest()


class LeaderEquations(Equations):
    def __init__(self, leader: Leader, shapes: Pattern) -> None:
        super().__init__(shapes)
        self.leader, self.t, self.z = leader, SX.sym("t"), SX.sym("z", len(leader.initial))
        p = self.p["leader"]
        p["piece"] = SX.sym("piece", leader.pieces.table.shape[2] if leader.pieces else 0)
        self.state, self.rate = (
            column(leader.state(self.t, self.z, p)),
            column(leader.rate(self.t, self.z, p)),
        )
        pieces = leader.pieces and (
            leader.pieces.spacing,
            hashlib.sha256(leader.pieces.table.tobytes()).digest(),
        )
        self._seal([self.t, self.z, p["piece"]], Tape.of([self.state, self.rate]), [], pieces)


class AgentEquations(Equations):
    """The plant's `rate` at (t, x, u), and the law's `trace`. With `talkative`, it always sends its state."""

    def __init__(
        self,
        plant: Plant,
        law: Law,
        path: Path | None,
        shapes: Pattern,
        sampled: bool,
        measured: int,
        talkative: bool,
    ) -> None:
        super().__init__(shapes)
        self.plant, self.law, self.path = plant, law, path
        self.t, self.x, self.u = SX.sym("t"), SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
        self.rate = column(plant.dynamics(self.t, self.x, self.u, self.p["plant"]))
        self.limit, self.tool = plant.input_limit(self.p["plant"]), plant.tool(self.x, self.p["plant"])

        trace = self.trace = Trace(
            SX.sym("t"), SX.sym("dt") if sampled else None, SX.sym("measurement", measured)
        )
        agent = self.agent(trace)
        if talkative:
            _ = agent.error
        trace.input = _control(law, agent)

        extras = [part for part in (self.limit, self.tool) if part is not None]
        tape = Tape.of([trace.expressions(), self.rate, *extras])
        symbols = [
            self.t,
            self.x,
            self.u,
            trace.t,
            trace.measurement,
            trace.degree,
            trace.lane,
            trace.leader_time,
        ]
        symbols += [*trace.leader_state.values(), *trace.fields, *(m.symbols for m in trace.memory.values())]
        symbols += [stack(c.result, c.weight) for c in trace.channels] + ([trace.dt] if sampled else [])
        self._check(tape, stack(*self.symbols.values(), *symbols))
        self._seal(
            symbols,
            tape,
            [statement for step in trace.steps for statement in step.body],
            [(c.name, c.kind, c.round, c.leader is None) for c in trace.channels],
            [(name, m.rate is None, m.update is None) for name, m in trace.memory.items()],
            [(name, value.numel()) for name, value in trace.signals().items()],
            (list(trace.leader_state), plant.tracked, self.limit is None, sampled, measured),
            path
            and path.pieces
            and (path.pieces.spacing, hashlib.sha256(path.pieces.table.tobytes()).digest()),
        )
        self.size = len(tape.operations)
        heard = tape.depends(stack(*(channel.result for channel in trace.channels)))
        end = max(
            k for k, o in enumerate(tape.operations) if o.code == ca.OP_OUTPUT and o.value < self.u.numel()
        )
        self.chatters = any(
            o.code == ca.OP_SIGN and on for o, on in zip(tape.operations[:end], heard, strict=False)
        )
        """Whether the input jumps with the sign of something that the agent hears."""

    def agent(self, trace: Trace) -> Agent:
        path = (self.path, self.p["path"]) if self.path else None
        return Agent(trace, self.plant, self.p["law"], self.p["plant"], self.p["agent"]["offset"], path)

    def limited(self, u: SX) -> SX:
        return u if self.limit is None else ca.fmin(ca.fmax(u, -self.limit), self.limit)

    def _check(self, tape: Tape, symbols: SX) -> None:
        trace, name = self.trace, f"{type(self.law).__name__}.control"
        if trace.input.numel() != self.u.numel():
            cause = (
                f"{name} gives {count(trace.input.numel(), 'value')} for {count(self.u.numel(), 'input')}."
            )
            raise ScenarioError("controller", cause, "Return one value for each input of the plant.")
        if any(o.code == ca.OP_CONST and math.isnan(o.value) for o in tape.operations):
            cause = f"{name}, or the plant, holds a NaN. A function from `math` gives that for a symbol."
            raise ScenarioError("controller", cause, "Use CasADi's functions, such as casadi.sin.")
        if not set(tape.symbols) <= set(keys(symbols)):
            raise ScenarioError(
                "controller", f"{name} uses a symbol of its own.", "Use only what `agent` gives."
            )
        known = set(keys(stack(trace.leader_time, *trace.leader_state.values())))
        if any(c.leader is not None and not set(Tape.of(c.leader).symbols) <= known for c in trace.channels):
            cause = f"In {name}, the leader's part of a message uses something of the agent's."
            raise ScenarioError(
                "controller", cause, "Build it from the function's argument and numbers alone."
            )


def _control(law: Law, agent: Agent) -> SX:
    """The law's input, with the usual mistakes in writing one explained."""
    name = f"{type(law).__name__}.control"
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\s*casadi: a numpy function was called", FutureWarning)
            return column(law.control(agent))
    except NotImplementedError as error:
        cause = f"{name} returned or used something that CasADi cannot take."
        raise ScenarioError("controller", cause, "Return the input as a column or a list.") from error
    except (RuntimeError, TypeError) as error:
        for words, (cause, fix) in _MISTAKES.items():
            if words in str(error):
                raise ScenarioError("controller", f"{name} {cause}.", fix) from error
        raise
