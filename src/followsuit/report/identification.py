"""The report of an identification."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from followsuit.display import style
from followsuit.display.picture import Picture
from followsuit.display.text import number
from followsuit.display.traces import line, time_axis
from followsuit.identification.outcome import Identification
from followsuit.report.section import Alert, Headline, Listing, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_DOTS = 600


def sections(found: Identification) -> list[Section]:
    height, total = style.height(len(found.arm.joints)), len(found.parameters)
    errors = [float(np.sqrt(np.nanmean(found.error(name) ** 2))) for name in ("identified", "nominal")]
    headline = [
        ("Held-out error", f"{number(errors[0])} N m", "RMS over the joints"),
        ("Nominal model", f"{number(errors[1])} N m", "on the same data"),
        ("Revealed", f"{total - len(found.unrevealed)} of {total}", "base parameters"),
    ]
    sums = (
        f"{name} = " + " ".join(f"{factor:+.4g} [{part}]" for part, factor in estimate.parts.items())
        for name, estimate in found.parameters.items()
    )
    pictures = [
        Picture(
            "torques",
            "The logged torque and each model's. Shaded stretches were held out.",
            partial(_torques, found),
            height,
        ),
        Picture(
            "errors",
            "The logged torque less the identified model's, where the joint moved.",
            partial(_errors, found),
            height,
        ),
        Picture(
            "friction",
            "The logged torque less all but the model's friction, against velocity.",
            partial(_friction, found),
            height,
        ),
        Picture(
            "coverage",
            "The angles and velocities that the log visits. The model is untested elsewhere.",
            partial(_coverage, found),
            height,
        ),
    ]
    why = "A motion shows only these sums of the links' parameters. Each is named after its first part."
    return [
        Section("Summary", [Headline(headline), *map(Alert, found.warnings), found.summary(), *found.notes]),
        Section("Torques", pictures[:2]),
        Section("Base parameters", [why, found.estimates(), Listing("What each one sums", "\n".join(sums))]),
        Section("Friction", pictures[2:3]),
        Section("Motion", pictures[3:]),
    ]


def _panels(found: Identification, figure: "Figure", across: str, up: str) -> "list[Axes]":
    panels = style.panels(figure, len(found.arm.joints))
    for ax, joint in zip(panels, found.arm.joints, strict=True):
        ax.set(title=style.literal(joint, 40), xlabel=across, ylabel=up)
    return panels


def _dots(ax: "Axes", x: np.ndarray, y: np.ndarray, colour: str, label: str) -> None:
    step = 1 + len(x) // MOST_DOTS
    ax.plot(x[::step], y[::step], ".", markersize=3, color=colour, label=label)


def _both(found: Identification, joint: int, ax: "Axes", x: np.ndarray, y: np.ndarray) -> None:
    for chosen, colour, label in ((found.fitted, 0, "fitted"), (found.held_out, 1, "held out")):
        _dots(ax, x[chosen[joint]], y[chosen[joint]], style.colour(colour), label)


def _torques(found: Identification, figure: "Figure") -> None:
    panels, held = _panels(found, figure, "", "N m"), found.time[found.held_out.any(axis=0)]
    fitted = found.time[found.fitted.any(axis=0)]
    stretches = np.split(held, np.flatnonzero(np.diff(np.searchsorted(fitted, held))) + 1)
    for joint, ax in enumerate(panels):
        line(ax, found.time, found.measured[joint], color="#b4bcc8", linewidth=3, label="logged")
        line(
            ax,
            found.time,
            found.predicted["nominal"][joint],
            color=style.colour(3),
            linewidth=0.7,
            label="nominal",
        )
        line(ax, found.time, found.predicted["identified"][joint], color=style.colour(0), label="identified")
        for stretch in stretches:
            ax.axvspan(stretch[0], stretch[-1], color=style.colour(1), alpha=0.12, linewidth=0)
        time_axis(ax)
    style.legend(figure, panels[0])


def _errors(found: Identification, figure: "Figure") -> None:
    panels = _panels(found, figure, "time (s)", "N m")
    for joint, ax in enumerate(panels):
        _both(found, joint, ax, found.time, (found.measured - found.predicted["identified"])[joint])
    style.legend(figure, panels[0])


def _friction(found: Identification, figure: "Figure") -> None:
    panels, arm = _panels(found, figure, "velocity (rad/s)", "N m"), found.arm
    for joint, ax in enumerate(panels):
        v = found.motion[1, joint]
        speeds = np.concatenate([v, np.linspace(v.min(), v.max(), 200)])
        friction = arm.value("model_damping")[joint] * speeds + arm.value("model_friction")[joint] * np.sign(
            speeds
        )
        if found.network:
            states = np.zeros((2 * arm.tracked, len(speeds)))
            states[arm.tracked + joint] = speeds
            in_velocity = ~found.network.sharpness[:, : arm.tracked].any(axis=1)
            friction += found.network.weights[joint] * in_velocity @ found.network.nodes(states)
        _both(
            found, joint, ax, v, (found.measured - found.predicted["identified"])[joint] + friction[: len(v)]
        )
        ax.plot(speeds[len(v) :], friction[len(v) :], color=style.INK, linewidth=0.8, label="model")
    style.legend(figure, panels[0])


def _coverage(found: Identification, figure: "Figure") -> None:
    panels = _panels(found, figure, "angle (rad)", "rad/s")
    for joint, ax in enumerate(panels):
        _both(found, joint, ax, *found.motion[:2, joint])
    style.legend(figure, panels[0])
