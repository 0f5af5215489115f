"""What a network stands before it loses its formation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from followsuit.display.table import Table
from followsuit.display.text import for_json

_TITLES = {
    "lowest_gain": "Lowest input gain",
    "highest_gain": "Highest input gain",
    "delay": "Further actuator delay (s)",
    "link_delay": "Further link delay (s)",
    "string_gain": "String gain",
}


@dataclass(frozen=True)
class Figure:
    """One margin, and how it was found."""

    value: float
    exact: bool
    fault: str | None = None
    """What went wrong in the nearest simulation beyond it."""
    open: bool = False
    """Whether its search ended with every run standing, so that it is only a bound."""


@dataclass(frozen=True, eq=False)
class Margins:
    """How much error in gain, and how much delay, a network stands. `margins` returns it.

    Each margin is for that one change to the true plant, of which the controller is not told. If the network
    is not `stable` to begin with, all margins are NaN.
    """

    stable: bool
    figures: Mapping[str, Figure]
    notes: tuple[str, ...]
    string_frequency: float | None = None
    """Where the string gain peaks (rad/s)."""
    max_error: float | None = None
    """The RMS error that simulations were allowed, if there were any."""

    @property
    def gain(self) -> tuple[float, float]:
        """The lowest and the highest factor on all inputs. 0 and infinity mean that there is no limit."""
        return self.figures["lowest_gain"].value, self.figures["highest_gain"].value

    @property
    def delay(self) -> float:
        """The further delay that every actuator can have, in seconds."""
        return self.figures["delay"].value

    @property
    def link_delay(self) -> float:
        """The further delay that every link can have, in seconds. The leader's links are included."""
        return self.figures["link_delay"].value

    @property
    def string_gain(self) -> float | None:
        """The most that a motion grows from one agent to the next. None unless the graph is a chain."""
        return self.figures["string_gain"].value if "string_gain" in self.figures else None

    @property
    def exact(self) -> dict[str, bool]:
        """For `gain`, `delay`, `link_delay` and any `string_gain`: whether it is from the linearised loop."""
        found = {name: figure.exact for name, figure in self.figures.items()}
        return {"gain": all([found.pop("lowest_gain"), found.pop("highest_gain")]), **found}

    def summary(self) -> Table:
        """A row for each margin, with how it was found."""

        def shown(name: str, figure: Figure) -> str:
            if figure.open:
                return f"{figure.value:.3g} or {'less' if name == 'lowest_gain' else 'more'}"
            if figure.value == math.inf or (name == "lowest_gain" and not figure.value):
                return "no limit"
            return "-" if math.isnan(figure.value) else f"{figure.value:.{4 if figure.exact else 3}g}"

        rows = [
            [_TITLES[name], shown(name, figure), "exact" if figure.exact else "simulated", figure.fault or ""]
            for name, figure in self.figures.items()
        ]
        columns = 4 if any(row[3] for row in rows) else 3
        return Table(["Margin", "Value", "Found", "Beyond it"][:columns], [row[:columns] for row in rows])

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for what is infinite or undefined."""
        names = [
            "stable",
            "gain",
            "delay",
            "link_delay",
            "string_gain",
            "string_frequency",
            "exact",
            "max_error",
            "notes",
        ]
        beyond = [name for name, figure in self.figures.items() if figure.open]
        return for_json({name: getattr(self, name) for name in names} | {"beyond_search": beyond})

    def __str__(self) -> str:
        return "\n".join([str(self.summary()), *self.notes])

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={figure.value:.4g}" for name, figure in self.figures.items())
        return f"<Margins stable={self.stable}, {figures}>"

    def _repr_html_(self) -> str:
        return self.summary().to_html()
