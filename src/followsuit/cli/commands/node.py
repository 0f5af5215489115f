"""`followsuit node`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Source, open_scenario
from followsuit.cli.deploying import AgentNumber, Plant, Plants, RobotTakes, Speed, terminating_as_interrupt
from followsuit.cli.terminal import terminal


def node(
    source: Source,
    agent: AgentNumber,
    changes: Changes = None,
    plant: Plant = Plants.simulator,
    franka: Annotated[
        str | None,
        typer.Option("--franka", metavar="ADDRESS", help="Drive the Franka arm there, and no stand-in."),
    ] = None,
    no_realtime: Annotated[
        bool, typer.Option("--no-realtime", help="Drive the Franka without a real-time kernel.")
    ] = False,
    output: RobotTakes = None,
    listen: Annotated[
        list[str] | None,
        typer.Option("--listen", metavar="ENDPOINT", help="Where to listen. Default: loopback, at PORT + I."),
    ] = None,
    connect: Annotated[
        list[str] | None,
        typer.Option("--connect", metavar="ENDPOINT", help="Where a sender listens. Give one for each."),
    ] = None,
    port: Annotated[
        int,
        typer.Option("--port", metavar="PORT", min=1024, max=65000, help="The leader's port on loopback."),
    ] = 7600,
    config: Annotated[
        Path | None, typer.Option("--zenoh-config", metavar="FILE", help="Zenoh's own settings, as for TLS.")
    ] = None,
    start: Annotated[
        float | None,
        typer.Option("--start", metavar="UNIX_TIME", help="When t is 0. Default: when the leader begins."),
    ] = None,
    speed: Speed = 1.0,
    as_json: AsJson = False,
    conducted: Annotated[bool, typer.Option("--conducted", hidden=True)] = False,
) -> None:
    """Run one agent as a process, in real time, talking to its neighbours over Zenoh."""
    with terminal(as_json) as term:
        from followsuit.deploy.endpoints import Endpoints
        from followsuit.deploy.live.worker import orders_from_input, work
        from followsuit.deploy.node import node as make_node
        from followsuit.deploy.robots.franka import Franka
        from followsuit.deploy.robots.kinds import stand_in
        from followsuit.deploy.serving import serve

        orders = orders_from_input() if conducted else None
        scenario = open_scenario(source, changes)
        own = make_node(scenario, agent, output=output, progress=term.progress)
        endpoints = Endpoints(listen or (), connect or (), config, port)
        if orders:
            return work(own, plant, endpoints, speed, orders)
        simulated, codes = None if franka else stand_in(own, plant), [0]

        def watch(t: float) -> None:
            if own.code != codes[-1]:
                codes.append(own.code)
                term.say(f"{t:8.3f} s  node {agent} is {own.status}: {own.reason}")

        where = ", ".join(endpoints.settings(agent, own.senders)["listen/endpoints"]) or "no port"
        waits = " It holds still until it hears the leader." if agent else ""
        term.say(f"Node {agent} listens on {where}.{waits}")
        duration = scenario.system.settings.duration
        driver = Franka(own, franka, realtime=not no_realtime) if franka else nullcontext(simulated)
        with terminating_as_interrupt(), driver as robot:
            counts = serve(
                own, robot, endpoints=endpoints, start=start, duration=duration, speed=speed, watch=watch
            )
        term.facts({name.replace("_", " ").capitalize(): f"{number:,}" for name, number in counts.items()})
        term.data.update(agent=agent, status=own.status, reason=own.reason, counts=counts)
        if simulated:
            term.data["state"] = simulated.state.tolist()
