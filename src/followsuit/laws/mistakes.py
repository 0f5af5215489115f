"""Explains the usual mistakes in writing a law."""

import math
from collections.abc import Iterable

import casadi as ca
from casadi import SX

from followsuit.engine.mistakes import column_from
from followsuit.engine.tape import Tape, keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Law
from followsuit.laws.trace import Trace
from followsuit.phrases import count


def input_of(law: Law, agent: Agent) -> SX:
    """What the law's `control` returns, as a column."""

    def control() -> object:
        if (value := law.control(agent)) is None:
            raise _mistake(law, "returns nothing", "Return the input, as a column or a list.")
        return value

    u = column_from("controller", f"{type(law).__name__}.control", control)
    if u.numel() != (inputs := len(agent.plant.inputs)):
        cause = f"gives {count(u.numel(), 'value')} for {count(inputs, 'input')}"
        raise _mistake(law, cause, "Return one value for each input of the plant.")
    return u


def check_symbols(law: Law, trace: Trace, tape: Tape, used: Iterable[int], known: SX) -> None:
    """`tape` holds the law's and the plant's expressions. The symbols `used` must all be `known`."""
    if any(o.code == ca.OP_CONST and math.isnan(o.value) for o in tape.operations):
        cause = "or the plant holds a NaN. A function from `math` gives that for a symbol"
        raise _mistake(law, cause, "Use CasADi's functions, such as casadi.sin.")
    if not set(used) <= set(keys(known)):
        raise _mistake(law, "uses a symbol of its own", "Use only what `agent` gives.")
    own = [
        trace.input,
        *trace.shown.values(),
        *(c.value for c in trace.channels),
        *(f.start for f in trace.folds),
    ]
    own += [part for m in trace.memory.values() for part in (m.initial, m.rate, m.update) if part is not None]
    if trace.channels and ca.depends_on(stack(*own), stack(*(c.symbols() for c in trace.channels))):
        cause = "uses a value of one edge where it needs a value of the agent"
        raise _mistake(law, cause, "Gather it over the edges first, with edge.sum, edge.min or edge.max.")
    leaders = set(keys(stack(trace.leader_time, *trace.leader_state.values())))
    if any(c.leader is not None and not set(Tape.of(c.leader).symbols) <= leaders for c in trace.channels):
        cause = "puts something of the agent's in the leader's part of a message"
        raise _mistake(law, cause, "Build it from the function's argument and numbers alone.")


def _mistake(law: Law, cause: str, fix: str) -> ScenarioError:
    return ScenarioError("controller", f"{type(law).__name__}.control {cause}.", fix)
