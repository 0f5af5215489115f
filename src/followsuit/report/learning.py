"""How a policy was learned: its stages, its learning curve and its critics."""

from functools import partial

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Axis, Chart, Dots, Line, Mark, Panel, cells, spans_decades
from followsuit.display.picture import grid
from followsuit.display.table import Table
from followsuit.games.policy import Policy
from followsuit.games.training import Stage, Training
from followsuit.report.section import Conclusion, Listing, Part, Section

MOST_AGENTS = 6


def stages(training: Training) -> Table:
    rows = [
        [
            s.name,
            len(s.curve) or None,
            s.step,
            s.cost,
            f"{s.settled:.1%}",
            s.deadline,
            f"{s.diverged:.1%}",
            s.box_cost,
        ]
        for s in training.stages
    ]
    header = [
        "Stage",
        "Steps",
        "Left",
        "Cost",
        "Settled",
        "by (s)",
        "Diverged",
        "In box",
    ]
    bold = frozenset((training.chosen, column) for column in range(len(header)))
    caption = (
        "The stage in bold became the policy. Costs are summed over the agents and averaged over starts. "
        "“Cost” is from the wider box of validation, and “In box” from the scenario’s own. "
        "“Left” is the share by which one more step would change the input."
    )
    if any(stage.name.endswith("simulated") for stage in training.stages):
        caption += " Simulated stages have other starts and conditions, so compare them only with each other."
    return Table(header, rows, caption, bold)


def sections(policy: Policy) -> list[Section]:
    training = policy.training
    verdict, *notes = training.summary()
    parts: list[Part] = [
        Conclusion(verdict, not training.stages[training.chosen].diverged),
        *notes,
        stages(training),
    ]
    return [Section("Learning", [*parts, *_curve(training)]), critics(policy)]


def origin(policy: Policy) -> Section:
    """For a verification, which measures the cost itself. It leaves out the stages' costs."""
    done = f"The policy was learned by {policy.training.method}, on other starts than those above."
    return Section(
        "Learning",
        [
            f"{done} The report of the learn command shows its stages.",
            *policy.training.notes,
            *_curve(policy.training),
        ],
    )


def critics(policy: Policy) -> Section:
    form = policy.feedbacks[0].form
    agents = np.unique(np.linspace(1, len(policy.feedbacks), MOST_AGENTS).round().astype(int)).tolist()
    error = (
        "the state's error from its reference, times the agent's degree"
        if form.tracking
        else "the local error"
    )
    caption = (
        f"Each critic's value V against {error}, with the agent in its place and its other errors at zero."
    )
    caption += " The critic holds only what is added to lqr." * form.regulated
    if policy.training.method != "policy iteration" and policy.system.graph.senders.any():
        caption += (
            " On a network only the slope that the input uses is fitted, so V does not predict the cost."
        )
    parts: list[Part] = [grid("critics", caption, [partial(_surface, policy, agent) for agent in agents])]
    parts += [
        Listing(
            f"Rules of agent {agent}, on {', '.join(policy.system.model_of(agent).states)}",
            policy.rules(agent),
        )
        for agent in agents
    ]
    return Section("Critics", parts)


def _curve(training: Training) -> list[Part]:
    if curves := [stage for stage in training.stages if stage.curve]:
        caption = (
            "What each stage minimised, at each iteration. Stages weigh late errors differently, "
            "so a curve can be compared neither with another nor with a cost in a table."
        )
        return [grid("learning curve", caption, _curves(curves))]
    return []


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
    kinds = {"Relative HJ residual": residuals, "Training objective": costs}
    return [partial(chart, title, shown) for title, shown in kinds.items() if shown]


def _surface(policy: Policy, agent: int) -> Chart:
    system, names = policy.system, [f"e_{name}" for name in policy.system.model_of(agent).states]
    shown = min(len(names), 2)
    lines = [np.linspace(-half, half, 41) for half in system.graph.degree[agent - 1] * system.sizes[:shown]]
    e = np.pad(np.reshape(np.meshgrid(*lines), (shown, -1)), ((0, len(names) - shown), (0, 0)))
    value = policy.critic(agent).value(policy.place(agent), e).ravel()
    if shown == 1:
        return Chart(f"Agent {agent}", [Line(lines[0], value)], Axis(names[0]), Axis("V"))
    heat = cells(lines[0], lines[1], value, (value.min(), value.max()))
    return Chart(f"Agent {agent}", [heat], Axis(names[0], margin=0), Axis(names[1], margin=0))
