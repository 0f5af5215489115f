"""What a live run came to."""

from dataclasses import replace

from followsuit.deploy.live.network import LiveNetwork
from followsuit.deploy.live.playback import record
from followsuit.deploy.status import Count, NodeStatus
from followsuit.display.table import Table
from followsuit.laws.supervision import reason
from followsuit.phrases import count
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario
from followsuit.simulation.alerts import saturation, stops


def result_of(network: LiveNetwork, scenario: Scenario) -> Result | None:
    """As far as every running node has reported. None if that is too short to store."""
    telemetry, shape = network.telemetry, network.telemetry.shape
    last = min([telemetry.reached[node] for node in network.processes] or [max(telemetry.reached)]) - 1
    last -= 0 if last == shape.last else last % shape.spacing
    if last < 1:
        return None
    found = record(telemetry, last)
    missed = sum(network.counts(node).get("missed_deadlines", 0) for node in network.codes)
    notes = (_timing(network, missed, (last + 1) * len(network.codes)),)
    alerts = (*stops(network.events), *saturation(telemetry.setup, found))
    metrics = {**found.metrics, "missed_deadlines": missed}
    found = replace(found, metrics=metrics, notes=notes, alerts=alerts, failure=network.failure)
    return Result(found, scenario)


def _timing(network: LiveNetwork, missed: int, ticks: int) -> str:
    if network.plan.lockstep:
        return "The nodes ran as processes in lock-step, so no tick had a deadline."
    advice = " Try a lower --speed, or --lockstep." if missed > ticks / 10 else ""
    pace = "in real time" if network.plan.speed == 1 else f"at {network.plan.speed:g} times real time"
    return (
        f"The nodes ran as processes {pace}, and missed "
        f"{count(missed, 'deadline')} in {count(ticks, 'tick')}.{advice}"
    )


def nodes(network: LiveNetwork) -> list[dict]:
    """Each node's last status, its counts and its changes of status, as plain data."""
    return [
        {
            "node": node,
            "status": str(NodeStatus.of(code)),
            "reason": reason(code) if code > 1 else None,
            "counts": network.counts(node),
            "changes": [[t, str(NodeStatus.of(new))] for t, who, new in network.events if who == node],
        }
        for node, code in network.codes.items()
    ]


def table(network: LiveNetwork) -> Table:
    ignored = [kind.name.lower() for kind in Count if kind != Count.ACCEPTED]
    rows = [
        [
            str(facts["node"]),
            facts["status"],
            *(f"{facts['counts'].get(name, 0):,}" for name in ("missed_deadlines", "accepted")),
            f"{sum(facts['counts'].get(name, 0) for name in ignored):,}",
        ]
        for facts in nodes(network)
    ]
    return Table(
        ["Node", "NodeStatus", "Missed deadlines", "Messages taken", "Ignored"], rows, "Node 0 is the leader."
    )
