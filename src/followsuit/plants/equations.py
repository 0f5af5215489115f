"""A plant given by its right-hand side."""

from collections.abc import Callable, Sequence

from casadi import SX

from followsuit.parameters import Parameters
from followsuit.plants.plant import Plant, Symbols


def signal_names(letter: str, names: int | Sequence[str]) -> tuple[str, ...]:
    """The names as given, or for a count x1, x2 and so on."""
    return tuple(f"{letter}{k + 1}" for k in range(names)) if isinstance(names, int) else tuple(names)


class Equations(Plant):
    """x' = rate(t, x, u, p), with `rate` on CasADi columns."""

    def __init__(
        self,
        rate: Callable[[SX, SX, SX, Symbols], SX],
        states: int | Sequence[str],
        inputs: int | Sequence[str],
        parameters: Parameters | None = None,
    ) -> None:
        self._rate, self.parameters = rate, parameters or {}
        self.states, self.inputs = signal_names("x", states), signal_names("u", inputs)

    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        return self._rate(t, x, u, p)
