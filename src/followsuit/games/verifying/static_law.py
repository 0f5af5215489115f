"""Any law without memory as a `Control`, so that it can be verified like a learned policy."""

import casadi as ca

from followsuit.engine.affine import affine_rows
from followsuit.engine.packing import Packed
from followsuit.engine.tape import column
from followsuit.errors import ScenarioError
from followsuit.games.model import Model
from followsuit.games.rollouts.closed_loop import Control
from followsuit.laws.agent import Agent
from followsuit.laws.trace import Trace
from followsuit.parameters import Array, PerAgent
from followsuit.simulation.system import System


def traced(system: System, model: Model) -> Control:
    """The law of the model's group, which may use the time, its own state and its local error."""
    group = model.group
    own = {"degree": system.graph.degree, "offset": system.offsets}
    extra = {f" {name}": PerAgent(values[group.agents]) for name, values in own.items()}
    p = Packed({**group.law.parameters(system.design(group)), **extra}, len(group.agents))
    trace = Trace(model.t, None, model.x, degree=p.symbols[" degree"])
    agent = Agent(trace, group.model, p.symbols, model.parameters.symbols, p.symbols[" offset"])
    e = agent.error
    u = None if group.law.sampled else column(group.law.control(agent))
    if u is None or trace.memory or trace.steps or len(trace.channels) > 1:
        raise ScenarioError(
            "controller",
            "A best response needs static feedback, and this law has memory or messages of its own.",
            "Verify a law of the time, the agent's state and its local error, such as lqr or fadp.",
        )
    return Control(model, e, p, u)


def gains(control: Control, row: int) -> Array | None:
    """K, if the group's agent number `row` applies u = -K s to what it hears."""
    if not all(affine_rows(control.u, control.heard, free_of=ca.vertcat(control.model.t, control.model.x))):
        return None
    numbers = control.model.parameters.values[:, row], control.parameters.values[:, row]
    function = ca.Function("gain", control.arguments, [-ca.jacobian(control.u, control.heard), control.u])
    K, constant = (part.full() for part in function(0, 0, 0, *numbers))
    return None if constant.any() else K
