"""`followsuit check`."""

from typing import TYPE_CHECKING

from followsuit.cli.common import AsJson, Changes, Source, open_scenario
from followsuit.cli.terminal import terminal
from followsuit.phrases import count, name_agents

if TYPE_CHECKING:
    from followsuit.network.analysis import GraphAnalysis


def check(source: Source, changes: Changes = None, as_json: AsJson = False) -> None:
    """Validate a scenario and analyse its graph, without running it."""
    with terminal(as_json) as term:
        from followsuit.network.analysis import analyse
        from followsuit.scenario.outline import outline

        scenario = open_scenario(source, changes)
        notes = scenario.check()
        graph = scenario.system.graph
        pinned = (graph.pinning.nonzero()[0] + 1).tolist()
        term.data.update(
            scenario=scenario.name,
            agents=graph.agents,
            edges=len(graph.weights),
            pinned=pinned,
            reachable=True,
            notes=notes,
        )
        term.say(f"{source} is valid.")
        term.say()
        phases = len(scenario.system.phases)
        cycle = f", averaged over a cycle of {count(phases, 'phase')}" if phases else ""
        cycle += ", at the start" * scenario.system.by_distance
        edges = f"{count(graph.agents, 'agent')}, {count(len(graph.weights), 'edge')}{cycle}"
        facts = {**outline(scenario), "Graph": edges + ", some with negative weights" * graph.signed}
        if pinned:
            facts["Pinned"] = name_agents(pinned)
        if pinned and not (graph.signed or scenario.system.by_distance):
            analysis = analyse(graph)
            term.data.update(
                depth=analysis.depth,
                strongly_connected=analysis.strongly_connected,
                components=analysis.components,
                slowest_mode=analysis.slowest_mode,
                slowest_mode_bounds=analysis.slowest_bounds,
            )
            facts |= _facts(analysis)
        term.facts(facts)
        for note in notes:
            term.say(f"Note: {note}")


def _facts(analysis: "GraphAnalysis") -> dict[str, str]:
    parts = f"no, the agents form {analysis.components:,} components"
    return {
        "Reachable": f"yes, every agent hears the leader within {count(analysis.depth, 'hop')}",
        "Strongly connected": "yes" if analysis.strongly_connected else parts,
        "Slowest mode of L + B": _slowest(analysis),
    }


def _slowest(analysis: "GraphAnalysis") -> str:
    if mode := analysis.slowest_mode:
        return f"{mode:.4g}"
    return "between {:.4g} and {:.4g}".format(*analysis.slowest_bounds)
