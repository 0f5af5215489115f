"""The `[coupling]` table."""

from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar, Literal

import numpy as np
from casadi import SX
from pydantic import Field

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.network.graph import Graph, check_size
from followsuit.parameters import Array
from followsuit.phrases import quote
from followsuit.plants.plant import Plant
from followsuit.scenario.context import Context
from followsuit.scenario.expressions import check_names, names_in, parse
from followsuit.scenario.graph_files import both_ways, read_edges
from followsuit.scenario.tables.graph_table import ShapeTable, blame
from followsuit.scenario.validation import one_of
from followsuit.simulation.coupling import OTHER, WEIGHT, Coupling, CouplingTerms


class CouplingTable(ShapeTable):
    """Physical edges between agents, each acting both ways. Give one of edges, kind and file."""

    sources: ClassVar = ("edges", "kind", "file")
    edges: list[list[float]] | None = Field(None, description="Each [i, j] or [i, j, weight].")
    kind: Literal["ring", "chain", "grid", "random"] | None = None
    terms: dict[str, str] = Field(
        min_length=1,
        max_length=limits.SIGNALS,
        description="By name, what one edge adds: an expression of `weight`, the agent and `other`.",
    )

    def build(self, context: Context) -> Coupling:
        source = one_of(self, "coupling", *self.sources)
        check_names({"coupling.terms": self.terms})
        with blame(f"coupling.{source}", "coupling"):
            self.check_shape()
            senders, receivers, weights = both_ways(self._rows(context))
            graph = Graph(senders, receivers, weights, context.agents)
        return Coupling(graph, _terms(tuple(self.terms.items())))

    def _rows(self, context: Context) -> Array:
        """The two ends and the weight of each edge."""
        if self.kind:
            pairs = np.array(self.pairs(context.agents), dtype=float)
            return np.vstack([pairs, np.ones(pairs.shape[1])])
        if self.file is not None:
            text = context.read("coupling.file", self.file)
            rows = read_edges(text, self.file, self.titles, pinned=True).rows
        elif all(len(edge) in (2, 3) for edge in self.edges or ()):
            rows = np.array([[*edge, 1.0][:3] for edge in self.edges or ()]).reshape(-1, 3).T
        else:
            raise ScenarioError("graph", "A row is not an edge.", "Write each as [i, j] or [i, j, weight].")
        rows = rows[:, rows[2] != 0]
        check_size(context.agents, rows.shape[1])
        _check_ends(rows, context.agents)
        return rows

    def check(self, plants: Sequence[Plant]) -> None:
        """Refuses a term that names what some agent does not have."""
        for plant in plants:
            own = plant.named(SX.sym("x", len(plant.states)), plant.constants())
            names = [name for name in dict.fromkeys([*own, *plant.outputs]) if name not in self.terms]
            if WEIGHT in names:
                cause = "In a term, `weight` is the edge's, and the plant has that name too."
                raise ScenarioError("coupling.terms", cause, "Give the plant's another name.")
            for name, text in self.terms.items():
                if used := [word for word in names_in(text) if word.removeprefix(OTHER) in plant.inputs]:
                    fix = "Write it in states and parameters. To use an input, make a state of it."
                    raise ScenarioError(f"coupling.terms.{name}", f"A term cannot use {quote(used[0])}.", fix)
                parse(text, ["t", WEIGHT, *names, *(OTHER + n for n in names)], f"coupling.terms.{name}")


def _check_ends(rows: Array, agents: int) -> None:
    """A list may give every edge both ways, as a symmetric matrix does. Any other repeat is refused."""
    ends = np.sort(rows[:2], axis=0)
    if (outside := (ends[0] < 1) | (ends[1] > agents)).any():
        cause = f"The edge [{', '.join(f'{end:g}' for end in rows[:2, outside.argmax()])}] has no such agent."
        raise ScenarioError(
            "graph", cause, f"Number the agents from 1 to {agents:,}. The leader has no edge."
        )
    pairs, directed = (np.sort([agents + 1, 1] @ each) for each in (ends, rows[:2]))
    repeated = pairs[1:][pairs[1:] == pairs[:-1]]
    mirrored = 2 * len(repeated) == len(pairs) and (directed[1:] > directed[:-1]).all()
    if len(repeated) and not mirrored:
        cause = "The agents {:g} and {:g} are joined twice.".format(*divmod(repeated[0], agents + 1))
        raise ScenarioError("graph", cause, "Each edge acts both ways. Keep one, with the weights added up.")


@lru_cache(maxsize=256)
def _terms(texts: tuple[tuple[str, str], ...]) -> CouplingTerms:
    used = tuple(dict.fromkeys(name for _, text in texts for name in names_in(text)))
    if not any(name.startswith(OTHER) for name in used):
        fix = 'Name the agent at the far end, as in pull = "weight * (other.x - x)".'
        raise ScenarioError("coupling.terms", "No term uses `other`.", fix)
    return CouplingTerms.of({name: parse(text, used, f"coupling.terms.{name}") for name, text in texts}, used)
