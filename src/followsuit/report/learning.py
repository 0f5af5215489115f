"""How a policy was learned: its stages, its learning curve and its critics."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Axis, Chart, Dots, Line, Mark, Panel, spans_decades
from followsuit.display.picture import Picture, grid
from followsuit.display.table import Table
from followsuit.display.text import for_matplotlib
from followsuit.games.policy import Policy
from followsuit.games.training import Stage, Training
from followsuit.report.section import Listing, Part, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_AGENTS = 6


def stages(training: Training) -> Table:
    rows = [
        [s.name, len(s.curve) or None, s.step, s.cost, f"{s.settled:.1%}", s.deadline, f"{s.diverged:.1%}"]
        for s in training.stages
    ]
    header = ["Stage", "Steps", "Last step", "Cost", "Settled", "by (s)", "Diverged"]
    bold = frozenset((training.chosen, column) for column in range(len(header)))
    return Table(header, rows, bold=bold)


def sections(policy: Policy) -> list[Section]:
    training, states = policy.training, policy.learned_for.states
    parts: list[Part] = [*training.summary(), stages(training)]
    if curves := [stage for stage in training.stages if stage.curve]:
        caption = "Each stage's iterations. A stage with more emphasis on late errors measures a larger cost."
        parts.append(grid("learning curve", caption, _curves(curves)))
    agents = np.unique(np.linspace(1, len(policy.feedbacks), MOST_AGENTS).round().astype(int)).tolist()
    caption = "V against the local error, with the agent at the leader's start and its other errors at zero."
    if training.method != "policy iteration" and policy.system.graph.senders.any():
        caption += (
            " On a network only the slope that the input uses is fitted, so V does not predict the cost."
        )
    critics: list[Part] = [
        Picture("critics", caption, partial(_surfaces, policy, agents), style.height(len(agents)))
    ]
    critics += [
        Listing(f"Rules of agent {agent}, on {', '.join(states)}", policy.rules(agent)) for agent in agents
    ]
    return [Section("Learning", parts), Section("Critics", critics)]


def _curves(stages: list[Stage]) -> list[Panel]:
    def chart(title: str, shown: list[Stage]) -> Chart:
        marks, done = list[Mark](), 0
        for stage in shown:
            values, colour = np.maximum(stage.curve, 1e-16), style.colour(stages.index(stage))
            iterations = np.arange(done, done := done + len(values))
            marks += [Line(iterations, values, colour, stage.name), Dots(iterations, values, colour)]
        log = spans_decades(np.concatenate([stage.curve for stage in shown]))
        return Chart(title, marks, Axis("iteration", whole=True), Axis(log=log))

    residuals = [stage for stage in stages if "policy iteration" in stage.name]
    costs = [stage for stage in stages if stage not in residuals]
    kinds = {"Relative HJ residual": residuals, "Summed training cost": costs}
    return [partial(chart, title, shown) for title, shown in kinds.items() if shown]


def _surfaces(policy: Policy, agents: list[int], figure: "Figure") -> None:
    from followsuit.display.plotting import panels

    system, names = policy.system, [for_matplotlib(f"e_{name}") for name in policy.learned_for.states]
    shown, sizes = min(len(names), 2), system.sizes
    for ax, agent in zip(panels(figure, len(agents)), agents, strict=True):
        reach = system.graph.degree[agent - 1] * sizes[:shown]
        mesh = np.meshgrid(*(np.linspace(-half, half, 41) for half in reach))
        e = np.pad(np.reshape(mesh, (shown, -1)), ((0, len(names) - shown), (0, 0)))
        x = system.leader.start() + system.offsets[agent - 1]
        value = policy.critic(agent).value(x, e).reshape(mesh[0].shape)
        ax.set(title=f"Agent {agent}", xlabel=names[0], ylabel=names[1] if shown > 1 else "V")
        if shown == 1:
            ax.plot(mesh[0], value)
        elif np.ptp(value):
            ax.grid(False)
            filled = ax.contourf(*mesh, value, levels=8, cmap="Blues", alpha=0.75)
            ax.clabel(ax.contour(filled, colors=style.INK, linewidths=0.4), fontsize=7, fmt="%.3g")
