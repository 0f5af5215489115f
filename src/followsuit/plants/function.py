"""A plant written as a plain NumPy function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.numpy_tracing.comparing import compare
from followsuit.engine.numpy_tracing.tracing import Untraceable, trace
from followsuit.engine.packing import Packed
from followsuit.errors import ScenarioError
from followsuit.parameters import Array, Indices, Parameters
from followsuit.phrases import count
from followsuit.plants.equations import signal_names
from followsuit.plants.plant import Plant, Symbols

_KEY = "plant"
_SPARE_INPUTS = 8
"""How many inputs beyond the number of states are tried when their number is not given."""


class Constants:
    """Further entries of p, of any type, which the function gets as they are. It then always gets p."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = dict(values)


class FunctionPlant(Plant):
    """x' = f(x, u), f(t, x, u) or f(t, x, u, p), where x and u are 1-D arrays and p is a dict of numbers.

    The function is traced here, and is called on numbers only to check its trace. Without `inputs`, it has
    as many as it uses.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        states: int | Sequence[str],
        inputs: int | Sequence[str] | None = None,
        parameters: Parameters | None = None,
        constants: Constants | None = None,
    ) -> None:
        self.states, self.inputs = signal_names("x", states), signal_names("u", inputs or ())
        self.parameters, self.names = parameters or {}, tuple(parameters or ())
        self.function, self.arguments = function, 4 if constants else arguments(function)
        self.fixed = constants.values if constants else {}
        if inputs is None:
            self.traced = self._trace_any_inputs()
            self.inputs = signal_names("u", self.traced.numel_in(2))
        else:
            self.traced = self._trace(len(self.inputs))

    def compare_near(self, starts: Array) -> None:
        """Refuses a function whose trace differs from it near the `starts`, (agent, state)."""
        generator, agents = np.random.default_rng(0), np.linspace(0, len(starts) - 1, 4, dtype=int)
        x = starts[agents].T
        x = x + 1e-3 * (1e-3 + abs(x)) * generator.uniform(-1, 1, x.shape)
        self.compare(
            agents, generator.uniform(0.01, 0.1, 4), x, generator.uniform(0.1, 1, (len(self.inputs), 4))
        )

    def compare(self, agents: Indices, t: Array, x: Array, u: Array) -> None:
        """Likewise at some points, which run along the last axis. `agents` count within the plant's rows."""
        p = Packed({name: self.parameters[name] for name in self.names}, sparse=False).values
        p = p[:, agents % p.shape[1]]
        traced = self.traced(t[None], x, u, p).full()
        points = zip(t.tolist(), x.T.copy(), u.T.copy(), p.T, strict=True)
        calls = [self._chosen(t, x, u, dict(zip(self.names, p, strict=True))) for t, x, u, p in points]
        compare(self.function, calls, traced, t, _KEY)

    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        return SX(self.traced(t, x, u, ca.vertcat(*(p[name] for name in self.names))))

    def _chosen(self, t: Any, x: Any, u: Any, p: Any) -> list[Any]:
        return [x, u] if self.arguments == 2 else [t, x, u, {**self.fixed, **p}][: self.arguments]

    def _trace(self, inputs: int) -> ca.Function:
        t, x, u = SX.sym("t"), SX.sym("x", len(self.states)), SX.sym("u", inputs)
        p = {name: SX.sym("p") for name in self.names}
        rate = trace(self.function, self._chosen(t, ca.vertsplit(x), ca.vertsplit(u), p), _KEY)
        if rate.numel() != len(self.states):
            cause = (
                f"The function returns {count(rate.numel(), 'value')} for {count(len(self.states), 'state')}."
            )
            raise ScenarioError(_KEY, cause, "Return the rate of each state.")
        return ca.Function("rate", [t, x, u, ca.vertcat(SX(0, 1), *p.values())], [rate])

    def _trace_any_inputs(self) -> ca.Function:
        """The trace with the most inputs, among those that use them all."""
        most, traces, errors = len(self.states) + _SPARE_INPUTS, [], []
        for inputs in range(1, most + 1):
            try:
                traces.append(self._trace(inputs))
            except Untraceable:
                raise
            except ScenarioError as error:
                errors.append(error)
        if not traces:
            # A wrong number of inputs shows as an IndexError or a ValueError. Any other error says more.
            raise min(errors, key=lambda error: isinstance(error.__cause__, IndexError | ValueError))
        using = [traced for traced in traces if _uses_every_input(traced)]
        if using and using[-1].numel_in(2) == most:
            fix = 'State it: plant={"function": f, "inputs": 2}.'
            raise ScenarioError(_KEY, "The function does not show how many inputs it has.", fix)
        return using[-1] if using else traces[0]


def arguments(function: Callable[..., Any]) -> int:
    """How many arguments the function needs: 2, 3 or 4."""
    found = inspect.signature(function).parameters.values()
    positional = [p for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names = [p.name for p in positional if p.default is p.empty or p.name in ("p", "params", "parameters")]
    meant = {2: "xu", 3: "txu", 4: "txup"}.get(len(names))
    # SciPy's f(t, x) would pass for f(x, u), were it not for its names.
    if not meant or any(
        name in ("t", "time", "x", "u") and name[0] != m for name, m in zip(names, meant, strict=True)
    ):
        cause = f"The function takes ({', '.join(names)})."
        raise ScenarioError(_KEY, cause, "Write it as f(x, u), f(t, x, u) or f(t, x, u, p).")
    return len(names)


def _uses_every_input(traced: ca.Function) -> bool:
    t, x, u, p = traced.sx_in()
    used = {symbol.element_hash() for symbol in ca.symvar(traced(t, x, u, p))}
    return all(symbol.element_hash() in used for symbol in ca.vertsplit(u))
