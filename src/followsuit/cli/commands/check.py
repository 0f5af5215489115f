"""`followsuit check`."""

from typing import TYPE_CHECKING

from followsuit.cli.common import AsJson, Changes, Source, open_scenario
from followsuit.cli.terminal import terminal
from followsuit.phrases import count, name_agents

if TYPE_CHECKING:
    from followsuit.network.analysis import Analysis


def check(source: Source, changes: Changes = None, as_json: AsJson = False) -> None:
    """Validate a scenario and analyse its graph, without running it."""
    with terminal(as_json) as term:
        from followsuit.network.analysis import analyse
        from followsuit.scenario.outline import outline

        scenario = open_scenario(source, changes)
        notes = scenario.check()
        graph = scenario.system.graph
        analysis, pinned = analyse(graph), (graph.pinning.nonzero()[0] + 1).tolist()
        term.data.update(
            scenario=scenario.name,
            agents=graph.agents,
            edges=len(graph.weights),
            pinned=pinned,
            reachable=True,
            depth=analysis.depth,
            strongly_connected=analysis.strongly_connected,
            components=analysis.components,
            slowest_mode=analysis.slowest_mode,
            slowest_mode_bounds=analysis.slowest_bounds,
            notes=notes,
        )
        term.say(f"{source} is valid.")
        term.say()
        parts = f"no, the agents form {analysis.components:,} components"
        phases = len(scenario.system.phases)
        cycle = f", averaged over a cycle of {count(phases, 'phase')}" if phases else ""
        term.facts(
            {
                **outline(scenario),
                "Graph": f"{count(graph.agents, 'agent')}, {count(len(graph.weights), 'edge')}{cycle}",
                "Pinned": name_agents(pinned),
                "Reachable": f"yes, every agent hears the leader within {count(analysis.depth, 'hop')}",
                "Strongly connected": "yes" if analysis.strongly_connected else parts,
                "Slowest mode of L + B": _slowest(analysis),
            }
        )
        for note in notes:
            term.say(f"Note: {note}")


def _slowest(analysis: "Analysis") -> str:
    if mode := analysis.slowest_mode:
        return f"{mode:.4g}"
    return "between {:.4g} and {:.4g}".format(*analysis.slowest_bounds)
