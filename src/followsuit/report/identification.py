"""The report of an identification."""

from collections.abc import Callable
from functools import partial

import numpy as np

from followsuit.display import style
from followsuit.display.chart import TIME, Axis, Chart, Dots, Line, Mark, Span
from followsuit.display.picture import Picture, grid
from followsuit.display.text import number
from followsuit.identification.outcome import Identification
from followsuit.parameters import Array
from followsuit.plants.plant import Units
from followsuit.report.section import Alert, Conclusion, Headline, Listing, Section

MOST_DOTS = 600


def sections(found: Identification) -> list[Section]:
    total, unit = len(found.parameters), Units.of_joints(found.arm.sliding).effort
    errors = [float(np.sqrt(np.nanmean(found.error(name) ** 2))) for name in ("identified", "nominal")]
    headline = [
        ("Held-out error", f"{number(errors[0])} {unit}", "RMS over the joints"),
        ("Nominal model", f"{number(errors[1])} {unit}", "on the same data"),
        ("Revealed", f"{total - len(found.unrevealed)} of {total}", "base parameters"),
    ]
    verdict = (
        f"On the part of the log that was held out of the fit, the identified model misses the torques by "
        f"{number(errors[0])} {unit}, and the nominal model by {number(errors[1])} {unit}."
    )
    sums = (
        f"{name} = " + " ".join(f"{factor:+.4g} [{part}]" for part, factor in estimate.parts.items())
        for name, estimate in found.parameters.items()
    )

    def picture(name: str, caption: str, chart: Callable[[Identification, int], Chart]) -> Picture:
        return grid(name, caption, [partial(chart, found, joint) for joint in range(len(found.arm.joints))])

    pictures = [
        picture("torques", "The logged torque and each model's. Shaded stretches were held out.", _torques),
        picture("errors", "The logged torque less the identified model's, where the joint moved.", _errors),
        picture("friction", "The logged torque less all but the model's friction.", _friction),
        picture("coverage", "The states that the log visits. The model is untested elsewhere.", _coverage),
    ]
    why = "A motion shows only these sums of the links' parameters. Each is named after its first part."
    return [
        Section(
            "Summary",
            [
                Conclusion(verdict, errors[0] <= errors[1]),
                Headline(headline),
                *map(Alert, found.warnings),
                found.summary(),
                *found.notes,
            ],
        ),
        Section("Torques", pictures[:2]),
        Section("Base parameters", [why, found.estimates(), Listing("What each one sums", "\n".join(sums))]),
        Section("Drives", [found.drives(), *pictures[2:3]]),
        Section("Motion", pictures[3:]),
    ]


def _units(found: Identification, joint: int) -> Units:
    return Units.of_joints(found.arm.sliding[joint : joint + 1])


def _dots(found: Identification, joint: int, x: Array, y: Array) -> list[Mark]:
    marks: list[Mark] = []
    for k, (label, chosen) in enumerate({"fitted": found.fitted, "held out": found.held_out}.items()):
        some = np.flatnonzero(chosen[joint])
        some = some[:: 1 + len(some) // MOST_DOTS]
        marks.append(Dots(x[some], y[some], style.colour(k), label, size=2.2))
    return marks


def _misses(found: Identification, joint: int) -> Array:
    return found.measured[joint] - found.predicted["identified"][joint]


def _torques(found: Identification, joint: int) -> Chart:
    held, fitted = (found.time[chosen.any(axis=0)] for chosen in (found.held_out, found.fitted))
    stretches = np.split(held, np.flatnonzero(np.diff(np.searchsorted(fitted, held))) + 1)
    lines = [
        Line(found.time, found.measured[joint], "#b4bcc8", "logged", width=3),
        Line(found.time, found.predicted["nominal"][joint], style.colour(3), "nominal", width=0.7),
        Line(found.time, found.predicted["identified"][joint], style.colour(0), "identified"),
    ]
    shaded = [Span(stretch[0], stretch[-1], "#fcf0e2") for stretch in stretches]
    return Chart(found.arm.joints[joint], lines, TIME, Axis(_units(found, joint).effort), shaded)


def _errors(found: Identification, joint: int) -> Chart:
    dots = _dots(found, joint, found.time, _misses(found, joint))
    return Chart(found.arm.joints[joint], dots, TIME, Axis(_units(found, joint).effort))


def _friction(found: Identification, joint: int) -> Chart:
    v, units = found.motion[1, joint], _units(found, joint)
    speeds = np.linspace(v.min(), v.max(), 200)
    marks = _dots(found, joint, v, _misses(found, joint) + found.friction(joint, v))
    marks.append(Line(speeds, found.friction(joint, speeds), style.INK, "model", width=0.8))
    return Chart(found.arm.joints[joint], marks, Axis(f"velocity ({units.position}/s)"), Axis(units.effort))


def _coverage(found: Identification, joint: int) -> Chart:
    dots, unit = _dots(found, joint, *found.motion[:2, joint]), _units(found, joint).position
    return Chart(found.arm.joints[joint], dots, Axis(f"position ({unit})"), Axis(f"{unit}/s"))
