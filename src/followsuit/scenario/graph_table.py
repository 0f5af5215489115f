"""The `[graph]` table."""

from typing import Literal

import numpy as np
from pydantic import Field

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.network import generators
from followsuit.network.graph import Graph, check_size
from followsuit.options import Options
from followsuit.phrases import count, listing
from followsuit.scenario.arrays import array
from followsuit.scenario.context import Context
from followsuit.scenario.validation import one_of
from followsuit.tables import read_sheet

_SENDER = ("sender", "source", "from")
_RECEIVER = ("receiver", "target", "to")
_SHAPE_KEYS = {"columns": "grid", "neighbours": "random", "seed": "random"}


class GraphTable(Options):
    """Who hears whom. Node 0 is the leader. Give one of `edges`, `kind`, `file` and `adjacency`."""

    edges: list[list[float]] | None = Field(None, description="Each [sender, receiver] or [.., weight].")
    kind: Literal["ring", "chain", "star", "grid", "random"] | None = None
    file: str | None = Field(None, description="A CSV file with sender, receiver and weight.")
    adjacency: list[list[float]] | None = Field(None, description="Row i, column j: how much i hears j.")
    agents: int | None = Field(None, ge=1, le=limits.AGENTS)
    pinned: list[int] | None = Field(None, description="The agents that hear the leader, with gain 1.")
    pinning: list[float] | None = Field(None, description="The gain b_i of each agent.")
    columns: int | None = Field(None, ge=1, le=limits.AGENTS, description="Of a grid. Default: square.")
    neighbours: int = Field(3, ge=1, description="How many others each agent of a random graph hears.")
    seed: int = Field(0, ge=0, description="Of a random graph.")

    def build(self, context: Context) -> Graph:
        source = one_of(self, "graph", "edges", "kind", "file", "adjacency")
        for key, kind in _SHAPE_KEYS.items():
            if key in self.model_fields_set and self.kind != kind:
                raise ScenarioError(f"graph.{key}", f'It applies only to kind = "{kind}".', "Remove it.")
        try:
            graph = self._unpinned(context)
        except ScenarioError as error:
            error.key = f"graph.{source}" if error.key == "graph" else error.key
            raise
        if self.agents not in (None, graph.agents):
            raise ScenarioError(
                "graph.agents", f"The matrix has {count(graph.agents, 'agent')}.", "Remove it."
            )
        gains = self._gains(graph.agents)
        return graph if gains is None else graph.pin(gains)

    def _unpinned(self, context: Context) -> Graph:
        if self.edges is not None:
            return Graph.from_edges(self.edges, self.agents)
        if self.file is not None:
            return _from_csv(context.read("graph.file", self.file), self.file, self.agents)
        if self.adjacency is not None:
            matrix = array(self.adjacency, "graph.adjacency")
            has_leader = self.pinned is None and self.pinning is None
            return Graph.from_adjacency(matrix, None if has_leader else np.zeros(len(matrix)))
        if self.agents is None:
            raise ScenarioError("graph.agents", "It is missing.", f"Say how many agents the {self.kind} has.")
        return Graph(*self._pairs(self.agents), agents=self.agents)

    def _pairs(self, agents: int) -> generators.Pairs:
        match self.kind:
            case "ring":
                return generators.ring(agents)
            case "chain":
                return generators.chain(agents)
            case "grid":
                return generators.grid(agents, self.columns)
            case "random":
                check_size(agents, agents * min(self.neighbours, agents - 1))
                return generators.random(agents, self.neighbours, self.seed)
        return generators.chain(1)  # A star's agents hear only the leader.

    def _gains(self, agents: int) -> np.ndarray | None:
        """The pinning gains that the table adds to its edges."""
        if self.pinning is not None:
            one_of(self, "graph", "pinned", "pinning")
            return np.array(self.pinning)
        if self.kind == "star":
            return np.ones(agents)
        if self.pinned is None and self.kind is None:
            return None
        pinned = [1] if self.pinned is None else self.pinned
        check_agents(pinned, agents, "graph.pinned")
        return np.bincount(np.array(pinned, dtype=int) - 1, minlength=agents)


def check_agents(numbers: list[int], agents: int, key: str) -> None:
    """Refuses a list of agents that repeats one, or names one that does not exist."""
    if unknown := [number for number in numbers if not 1 <= number <= agents]:
        raise ScenarioError(key, f"There is no agent {listing(unknown, 'or')}.", f"Use 1 to {agents:,}.")
    if len(set(numbers)) < len(numbers):
        raise ScenarioError(key, f"Agent {np.bincount(numbers).argmax()} is listed twice.", "List it once.")


def _from_csv(text: str, name: str, agents: int | None) -> Graph:
    sheet = read_sheet(text, "graph.file", name)
    fix = "Name the columns sender, receiver and, if there is one, weight."
    weight: int | None
    if sheet.header:
        sender, receiver, weight = (
            sheet.find(*_SENDER),
            sheet.find(*_RECEIVER),
            sheet.find("weight", "weights"),
        )
        if sender is None or receiver is None:
            sheet.refuse(f"has the columns {listing(map(repr, sheet.header))}", fix)
        # A misspelt weight must not pass for a remark.
        for other in set(range(len(sheet.header))) - {sender, receiver} if weight is None else ():
            if sheet.header[other] and sheet.columns[other][0][:1].isdigit():
                sheet.refuse(f"has numbers in the column {sheet.header[other]!r}, and no weight", fix)
    elif len(sheet.columns) <= 3:
        sender, receiver, weight = 0, 1, 2 if len(sheet.columns) == 3 else None
    else:
        sheet.refuse(f"has {len(sheet.columns)} columns and no header", fix)
    weights = 1.0 if weight is None else sheet.numbers(weight, empty=1.0)
    return Graph(sheet.numbers(sender), sheet.numbers(receiver), weights, agents)
