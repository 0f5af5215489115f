"""The traced equations of an agent and of the leader, apart from their numbers."""

import hashlib
import math
from collections.abc import Mapping
from typing import TypeAlias

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import clip
from followsuit.engine.packing import symbolic
from followsuit.engine.program import Body, walk
from followsuit.engine.storage import writes
from followsuit.engine.tape import Tape, column, keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Law
from followsuit.laws.mistakes import check_symbols, input_of
from followsuit.laws.trace import Trace
from followsuit.parameters import Array
from followsuit.plants.leader import Leader
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant

OWNERS = ("plant", "law", "path", "agent", "leader")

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
    """`symbols` has a column for the `used` entries of each parameter. Equal `key`s mean equal equations."""

    key: str

    def __init__(self, shapes: Pattern) -> None:
        self.shapes = shapes
        self.symbols: dict[Name, SX] = {}
        self.used: dict[Name, list[int]] = {}
        self.p: dict[str, dict[str, SX]] = {owner: {} for owner in OWNERS}
        for name, shape, nonzero, _ in shapes:
            used = self.used[name] = [k for k, flag in enumerate(nonzero) if flag]
            self.symbols[name], self.p[name[0]][name[1]] = symbolic(name[1], shape, used)

    def _seal(self, symbols: SX, tape: Tape, steps: Body, *facts: object) -> None:
        number = {key: k for k, key in enumerate(keys(stack(*self.symbols.values(), symbols)))}
        digest = hashlib.sha256(repr((self.shapes, facts)).encode())
        for part, written in [(tape, []), *((getattr(s, "tape", None), writes(s)) for s in walk(steps))]:
            operations = part.operations if part else ()
            plain = [(c, a, number[int(v)] if c == ca.OP_INPUT else v) for c, a, v in operations]
            digest.update(repr((plain, [number[key] for key in written])).encode())
        self.key = digest.hexdigest()


class LeaderEquations(Traced):
    def __init__(self, leader: Leader, shapes: Pattern) -> None:
        super().__init__(shapes)
        self.leader, self.t, self.z = leader, SX.sym("t"), SX.sym("z", len(leader.initial))
        p = self.p["leader"]
        p["piece"] = SX.sym("piece", leader.pieces.size if leader.pieces else 0)
        self.state = column(leader.state(self.t, self.z, p))
        self.rate = column(leader.rate(self.t, self.z, p))
        pieces = leader.pieces and leader.pieces.digest
        self._seal(stack(self.t, self.z, p["piece"]), Tape.of([self.state, self.rate]), [], pieces)


class AgentEquations(Traced):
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
        trace.input = input_of(law, agent)

        extras = [part for part in (self.limit, self.tool) if part is not None]
        tape = Tape.of([trace.expressions(), self.rate, *extras])
        symbols = stack(self.t, self.x, self.u, trace.symbols())
        check_symbols(law, trace, tape, stack(*self.symbols.values(), symbols))
        self._seal(
            symbols,
            tape,
            [statement for step in trace.steps for statement in step.body],
            [(c.name, c.kind, c.round, c.leader is None) for c in trace.channels],
            [(name, m.rate is None, m.update is None) for name, m in trace.memory.items()],
            [(name, value.numel()) for name, value in trace.signals().items()],
            (list(trace.leader_state), plant.tracked, self.limit is None, sampled, measured),
            path and path.pieces and path.pieces.digest,
        )
        self.size = len(tape.operations)
        self.signals = {name: value.numel() for name, value in trace.signals().items()}
        """How many rows each of the law's signals has."""
        self.chatters = _signs_what_it_hears(trace, tape)
        """Whether the input jumps with the sign of something that the agent hears."""

    def agent(self, trace: Trace) -> Agent:
        path = (self.path, self.p["path"]) if self.path else None
        return Agent(trace, self.plant, self.p["law"], self.p["plant"], self.p["agent"]["offset"], path)

    def limited(self, u: SX) -> SX:
        return clip(u, self.limit)


def _signs_what_it_hears(trace: Trace, tape: Tape) -> bool:
    """`tape` begins with the input, so its operations are those before the input's last entry."""
    heard = tape.depends(stack(*(channel.result for channel in trace.channels)))
    last = trace.input.numel() - 1
    end = next(k for k, o in enumerate(tape.operations) if o.code == ca.OP_OUTPUT and o.value == last)
    return any(o.code == ca.OP_SIGN and on for o, on in zip(tape.operations[:end], heard, strict=False))
