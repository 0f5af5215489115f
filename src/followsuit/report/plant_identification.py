"""The report of a fit to a plant that is not an arm."""

from functools import partial

import numpy as np

from followsuit.display import style
from followsuit.display.chart import TIME, Axis, Chart, Dots, Line, Span
from followsuit.display.picture import grid
from followsuit.identification.fuzzy.fitting import GroupFit
from followsuit.identification.fuzzy.outcome import PlantIdentification, percent
from followsuit.parameters import Array
from followsuit.report.section import Alert, Conclusion, Headline, Section

MOST_DOTS = 600


def sections(found: PlantIdentification) -> list[Section]:
    worst = [percent(found.worst(name)) for name in ("identified", "nominal")]
    headline = [
        ("Held-out error", worst[0], "of the rate, for the worst state"),
        ("Nominal model", worst[1], "on the same data"),
        ("Logs", str(sum(len(part.equations.logs) for part in found.parts)), "one for each agent recorded"),
    ]
    verdict = f"On data that it was not fitted to, the model misses no rate by over {worst[0]} (RMS)."
    states = [(part, state) for part in found.parts for state in range(len(part.rates))]
    rates, errors, coverage = (
        grid(name, caption, [partial(chart, *each) for each in states])
        for name, caption, chart in (
            (
                "rates",
                "Each rate in the first log, and by each model. Shaded stretches were held out.",
                _rates,
            ),
            ("errors", "The logged rate less the identified model's, in all logs.", _errors),
            ("coverage", "The states that the logs visit. The model is untested elsewhere.", _coverage),
        )
    )
    return [
        Section(
            "Summary",
            [
                Conclusion(verdict, not found.warnings),
                Headline(headline),
                *map(Alert, found.warnings),
                found.summary(),
                *found.notes,
            ],
        ),
        Section("Model", [found.terms()]),
        Section("Rates", [rates, errors]),
        Section("Region", [coverage]),
    ]


def _dots(part: GroupFit, x: Array, y: Array) -> list[Dots]:
    kinds = {"fitted": part.equations.fitted, "held out": part.equations.held_out}
    some = {
        label: np.flatnonzero(chosen)[:: 1 + chosen.sum() // MOST_DOTS] for label, chosen in kinds.items()
    }
    return [
        Dots(x[at], y[at], style.colour(k), label, size=2.2) for k, (label, at) in enumerate(some.items())
    ]


def _rates(part: GroupFit, state: int) -> Chart:
    equations = part.equations
    time, held = equations.time[first := equations.log == 0], np.flatnonzero(equations.held_out & first)
    stretches = np.split(held, np.flatnonzero(np.diff(held) > 1) + 1)
    lines = [
        Line(time, equations.rates[state, first], "#b4bcc8", "logged", width=3),
        Line(time, equations.nominal[state, first], style.colour(3), "nominal", width=0.7),
        Line(time, part.predicted[state, first], style.colour(0), "identified"),
    ]
    shaded = [Span(time[stretch[0]], time[stretch[-1]], "#fcf0e2") for stretch in stretches if len(stretch)]
    return Chart(f"Rate of {equations.plant.states[state]}", lines, TIME, Axis("per second"), shaded)


def _errors(part: GroupFit, state: int) -> Chart:
    equations = part.equations
    dots = _dots(part, equations.time, equations.rates[state] - part.predicted[state])
    return Chart(f"Rate of {equations.plant.states[state]}", dots, TIME, Axis("per second"))


def _coverage(part: GroupFit, state: int) -> Chart:
    """Each state against the next, and the last against the first input."""
    equations = part.equations
    names = [*equations.plant.states, *equations.plant.inputs][state : state + 2]
    dots = _dots(part, *np.vstack([equations.states, equations.inputs])[state : state + 2])
    return Chart(" and ".join(names), dots, Axis(names[0]), Axis(names[1]))
