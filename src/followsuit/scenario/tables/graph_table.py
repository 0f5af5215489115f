"""The `[graph]` table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.network import generators
from followsuit.network.conditions import Phase
from followsuit.network.graph import Graph, check_size
from followsuit.options import Options
from followsuit.phrases import count, listing
from followsuit.scenario.arrays import array
from followsuit.scenario.context import Context
from followsuit.scenario.graph_files import both_ways, read_edges
from followsuit.scenario.validation import one_of

_SHAPE_KEYS = {"columns": "grid", "neighbours": "random", "seed": "random"}


class PhaseTable(Options):
    """One graph of a cycle."""

    duration: float = Field(gt=0)
    edges: list[list[float]]


class ShapeTable(Options):
    """The keys by which edges come from a file or have a standard shape."""

    kind: str | None = None
    file: str | None = Field(None, description="Edges or a matrix: CSV, Matrix Market, GraphML or GML.")
    columns: Annotated[int, Field(ge=1, le=limits.AGENTS)] | list[str | int] | None = Field(
        None, description="How many a grid has, or those of a file: the sender, receiver and weight."
    )
    neighbours: int = Field(3, ge=1, description="How many others each agent of a random graph hears.")
    seed: int = Field(0, ge=0, description="Of a random graph.")

    @property
    def titles(self) -> list[str | int] | None:
        return self.columns if isinstance(self.columns, list) else None

    def check_shape(self) -> None:
        if self.titles is not None and self.file is None:
            raise ScenarioError("graph.columns", "A list applies only to a file.", "Give a number.")
        for key, kind in _SHAPE_KEYS.items():
            if key in self.model_fields_set and self.kind != kind and not (self.titles and key == "columns"):
                raise ScenarioError(f"graph.{key}", f'It applies only to kind = "{kind}".', "Remove it.")

    def pairs(self, agents: int) -> generators.Pairs:
        match self.kind:
            case "ring":
                return generators.ring(agents)
            case "chain":
                return generators.chain(agents)
            case "grid":
                return generators.grid(agents, self.columns if isinstance(self.columns, int) else None)
            case "random":
                check_size(agents, agents * min(self.neighbours, agents - 1))
                return generators.random(agents, self.neighbours, self.seed)
        return generators.chain(1)  # A star has no edges between agents, and those by distance come later.


class GraphTable(ShapeTable):
    """Who hears whom. Node 0 is the leader. Give one of edges, kind, file, adjacency and phases."""

    sources: ClassVar = ("edges", "kind", "file", "adjacency", "phases")
    edges: list[list[float]] | None = Field(None, description="Each [sender, receiver] or [.., weight].")
    kind: Literal["ring", "chain", "star", "grid", "random", "distance"] | None = None
    adjacency: list[list[float]] | None = Field(None, description="Row i, column j: how much i hears j.")
    phases: list[PhaseTable] | None = Field(None, min_length=1, max_length=limits.PHASES)
    agents: int | None = Field(None, ge=1, le=limits.AGENTS)
    pinned: list[int] | None = Field(None, description="The agents that hear the leader, with gain 1.")
    pinning: list[float] | list[list[float]] | None = Field(
        None, description="The gain b_i of each agent, or a row with its gain for each leader."
    )
    undirected: bool = Field(False, description="Every edge between agents runs both ways.")

    def build(self, context: Context) -> tuple[Graph, tuple[Phase, ...]]:
        """The graph and its phases. If there are phases, the graph has their time-averaged weights."""
        if self.agents and all(getattr(self, key) is None for key in self.sources):
            return self.model_copy(update={"edges": []}).build(context)
        source = one_of(self, "graph", *self.sources)
        self.check_shape()
        if self.phases:
            phases = self._phases(self.phases, context)
            if any(phase.graph.signed or phase.graph.mix is not None for phase in phases):
                cause = "A graph that switches cannot have negative weights or several leaders."
                raise ScenarioError("graph.phases", cause, "Use one fixed graph.")
            return average(phases), phases
        with blame(f"graph.{source}"):
            graph = self._directed(self._unpinned(context))
        if self.agents not in (None, graph.agents):
            raise ScenarioError(
                "graph.agents", f"The matrix has {count(graph.agents, 'agent')}.", "Remove it."
            )
        return self._pinned(graph, context), ()

    def _phases(self, tables: list[PhaseTable], context: Context) -> tuple[Phase, ...]:
        nodes = (node for table in tables for edge in table.edges for node in edge[:2])
        agents, phases = self.agents or int(min(max(nodes, default=0), limits.AGENTS)), []
        for index, table in enumerate(tables):
            with blame(f"graph.phases[{index}].edges"):
                graph = self._directed(Graph.from_edges(table.edges, agents))
                phases.append(Phase(table.duration, self._pinned(graph, context)))
        return tuple(phases)

    def _unpinned(self, context: Context) -> Graph:
        pinned = self.pinned is not None or self.pinning is not None or not context.led
        if self.edges is not None:
            return Graph.from_edges(self.edges, self.agents)
        if self.file is not None:
            rows, agents = read_edges(
                context.read("graph.file", self.file), self.file, self.titles, pinned=pinned
            )
            senders, receivers, weights = both_ways(rows, self.undirected)
            return Graph(senders, receivers, weights, agents or self.agents)
        if self.adjacency is not None:
            matrix = array(self.adjacency, "graph.adjacency")
            return Graph.from_adjacency(matrix, np.zeros(len(matrix)) if pinned else None)
        if self.agents is None:
            raise ScenarioError("graph.agents", "It is missing.", f"Say how many agents the {self.kind} has.")
        return Graph(*self.pairs(self.agents), agents=self.agents)

    def _directed(self, graph: Graph) -> Graph:
        if not self.undirected:
            return graph
        senders, receivers, weights = both_ways(np.array([graph.senders, graph.receivers, graph.weights]))
        return Graph(senders, receivers, weights, graph.agents)

    def _pinned(self, graph: Graph, context: Context) -> Graph:
        """With the edges from the leader that the table adds."""
        if self.pinning is not None:
            one_of(self, "graph", "pinned", "pinning")
            return graph.pin(array(self.pinning, "graph.pinning"))
        if self.kind == "star":
            return graph.pin(np.ones(graph.agents))
        if self.pinned is None and (self.kind is None or not context.led):
            return graph
        pinned = [1] if self.pinned is None else self.pinned
        check_agents(pinned, graph.agents, "graph.pinned")
        return graph.pin(np.bincount(np.array(pinned, dtype=int) - 1, minlength=graph.agents))


def average(phases: Sequence[Phase]) -> Graph:
    """Every edge of the phases, with its mean weight over a cycle."""
    shares = np.array([phase.duration for phase in phases]) / max(phase.duration for phase in phases)
    graphs = [phase.graph for phase in phases]
    pairs = np.concatenate([[graph.senders, graph.receivers] for graph in graphs], axis=1)
    weights = np.concatenate(
        [share * graph.weights for share, graph in zip(shares / shares.sum(), graphs, strict=True)]
    )
    (senders, receivers), places = np.unique(pairs, axis=1, return_inverse=True)
    return Graph(senders, receivers, np.bincount(places.ravel(), weights), graphs[0].agents)


@contextmanager
def blame(key: str, table: str = "graph") -> Iterator[None]:
    """Points an error about the graph as a whole at `key`, and one about a key of it at `table`."""
    try:
        yield
    except ScenarioError as error:
        error.key = key if error.key == "graph" else error.key.replace("graph", table, 1)
        raise


def check_agents(numbers: list[int], agents: int, key: str) -> None:
    """Refuses a list of agents that repeats one, or names one that does not exist."""
    if unknown := [number for number in numbers if not 1 <= number <= agents]:
        raise ScenarioError(key, f"There is no agent {listing(unknown, 'or')}.", f"Use 1 to {agents:,}.")
    if len(set(numbers)) < len(numbers):
        raise ScenarioError(key, f"Agent {np.bincount(numbers).argmax()} is listed twice.", "List it once.")
