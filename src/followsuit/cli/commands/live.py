"""`followsuit live`."""

import math
from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, open_scenario
from followsuit.cli.deploying import Plant, Plants, RobotTakes, Speed, terminating_as_interrupt
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, NoReport, Page
from followsuit.cli.terminal import terminal
from followsuit.errors import ComputationError, DivergenceError, ScenarioError
from followsuit.phrases import quote


def live(
    source: Source,
    changes: Changes = None,
    plant: Plant = Plants.simulator,
    output: RobotTakes = None,
    speed: Speed = 1.0,
    lockstep: Annotated[
        bool, typer.Option("--lockstep", help="Let the nodes wait for each other, and not for the clock.")
    ] = False,
    kills: Annotated[
        list[str] | None, typer.Option("--kill", metavar="I@T", help="Kill node I's process at time T.")
    ] = None,
    restart: Annotated[
        float | None,
        typer.Option("--restart", metavar="SECONDS", min=0, help="Start a dead node again after this long."),
    ] = None,
    out: Out = None,
    no_report: NoReport = False,
    figures: Figures = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run the whole network on this machine, a process for each node, and write the result and a report."""
    with terminal(as_json) as term:
        from followsuit.deploy.live import outcome
        from followsuit.deploy.live.network import LiveNetwork, LivePlan

        scenario = open_scenario(source, changes)
        plan = LivePlan(plant.value, output, speed, lockstep, [*map(_kill, kills or ())], restart)
        page = Page(no_report, figures)
        folder = Output(term, out, f"{scenario.name}-live", ["result.npz", *page.files], force)
        network = LiveNetwork(scenario, plan, term.say, term.progress)
        ending: BaseException | None = None
        try:
            with terminating_as_interrupt():
                network.run()
        except (KeyboardInterrupt, ComputationError) as error:
            ending = error
        if result := outcome.result_of(network, scenario):
            term.data.update(result.to_dict(), nodes=outcome.nodes(network))
            for alert in result.alerts:
                term.say(alert)
            term.show(outcome.table(network))
            term.show(result.summary())
            for note in result.record.notes:
                term.say(note)
            folder.write("result.npz", result.save)
            page.write_run(folder, result)
        if failure := network.failure:
            raise DivergenceError(failure.message, failure.agent, failure.time)
        if ending:
            raise ending


def _kill(text: str) -> tuple[float, int]:
    node, _, time = text.partition("@")
    try:
        if 0 <= float(time) < math.inf:
            return float(time), int(node)
    except ValueError:
        pass
    raise ScenarioError("--kill", f"{quote(text)} is not a node and a time.", "Write it like 3@2.5.")
