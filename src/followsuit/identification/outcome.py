"""A model fitted to a log, with the evidence for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from followsuit.display.table import Table
from followsuit.display.text import for_json
from followsuit.identification.log import Log
from followsuit.identification.model import ArmModel
from followsuit.parameters import Array
from followsuit.phrases import count, listing
from followsuit.plants.plant import Units

POOR = 0.2
"""A held-out error above this share of the torque is worth a warning."""
MARGIN = 0.1
"""And so is an angle this far (rad) past a joint's limit."""
GEARED = 0.01
"""And so is a robot with no rotor as large as this (kg m²), which any geared arm has."""


@dataclass(frozen=True, eq=False, repr=False)
class Identification(ArmModel):
    """An arm's fitted model and how well it predicts the log. `identify` returns it for arms.

    Its signals are means over windows of `window` seconds, centred on `time`. Each is (joint, window).
    """

    log: Log
    window: float
    time: Array
    motion: Array
    """q, q' and q''."""
    measured: Array
    """The logged torque."""
    predicted: Mapping[str, Array]
    """The torque by the "nominal" model, the "rigid" fit without a network, and the "identified" model."""
    fitted: np.ndarray
    held_out: np.ndarray
    """Which equations the fit used, and which test it."""
    outliers: int

    def error(self, model: str = "identified") -> Array:
        """Each joint's RMS torque error (N m) on held-out data; NaN if it did not move there."""
        return _rms(self.measured - self.predicted[model], self.held_out)

    def summary(self) -> Table:
        """The RMS torque and its errors on held-out data."""
        columns = {"Torque": _rms(self.measured, self.held_out), "Nominal error": self.error("nominal")}
        columns |= {"Without network": self.error("rigid")} if self.network else {}
        columns |= {"Identified error": self.error()}
        columns |= {"On fitted data": _rms(self.measured - self.predicted["identified"], self.fitted)}
        rows = list(zip(self.arm.joints, *(column.tolist() for column in columns.values()), strict=True))
        caption = f"RMS on the held-out quarter of the log, as means over {self.window:.3g} s."
        unit = Units.of_joints(self.arm.sliding).effort
        return Table(["Joint", *(f"{name} ({unit})" for name in columns)], rows, caption)

    def drives(self) -> Table:
        """Each joint's drive."""
        rows = list(zip(self.arm.joints, *self.drive.values(), strict=True))
        header = ["Joint", "Rotor inertia (kg m²)", "Viscous (N m s/rad)", "Coulomb (N m)"]
        sliding = " For a sliding joint, the units are kg, N s/m and N." * any(self.arm.sliding)
        return Table(header, rows, f"The drives.{sliding}")

    def estimates(self) -> Table:
        """The base parameters."""
        rows = [
            (name, e.unit, round(e.nominal, 12), round(e.value, 12), e.error, "yes" if e.revealed else "no")
            for name, e in self.parameters.items()
        ]
        return Table(["Base parameter", "Unit", "Nominal", "Identified", "Std error", "Revealed"], rows)

    @property
    def warnings(self) -> list[str]:
        """What should be looked into before the model is used."""
        joints, warnings = np.array(self.arm.joints), []
        share = self.error() / np.maximum(_rms(self.measured, self.held_out), 1e-12)
        if len(poor := joints[share > POOR]):
            warnings.append(
                f"The held-out error is over {POOR:.0%} of the torque for {listing(poor)}. Check the"
                " columns' order, signs, units and zeros, the direction of gravity, and that the arm's load"
                " stayed the same and nothing touched it."
            )
        lower, upper = self.arm.limits.lower - MARGIN, self.arm.limits.upper + MARGIN
        if len(beyond := joints[(self.motion[0].min(axis=1) < lower) | (self.motion[0].max(axis=1) > upper)]):
            warnings.append(f"The log passes the limits of {listing(beyond)}. Check its units and zeros.")
        if len(still := joints[~self.fitted.any(axis=1)]):
            warnings.append(f"The log shows no steady motion of {listing(still)}, whose torque was not used.")
        speeds = self.motion[1] * self.fitted
        if len(one_way := joints[(speeds > 0).any(axis=1) != (speeds < 0).any(axis=1)]):
            warnings.append(
                f"The log moves {listing(one_way)} one way only, so friction can pass for gravity."
            )
        if self.arm.urdf and max(self.drive["rotor_inertia"]) < GEARED:
            warnings.append(
                "The log shows no rotors. If the arm has gears, these torques come from sensors behind them,"
                " and the model is not safe for a torque mode. Log the motors' torques instead."
            )
        if self.unrevealed:
            warnings.append(
                f"The log did not reveal {len(self.unrevealed)} of {len(self.parameters)} base parameters:"
                f" {listing(self.unrevealed)}. They lean on the nominal model, so other motions may be"
                " predicted worse. Move the joints further, faster and out of step with each other."
                " Without a log, `followsuit identify` writes such a path, and --reach makes it wider."
            )
        return warnings

    @property
    def notes(self) -> list[str]:
        """How the log was read and used."""
        notes = list(self.log.notes)
        if self.outliers:
            notes.append(f"Left out of the fit as outliers: {count(self.outliers, 'equation')}.")
        if abs(self.delay) >= 1e-4:
            side = "after" if self.delay > 0 else "before"
            notes.append(f"The fit has torques act {abs(self.delay) * 1e3:.1f} ms {side} their stamps.")
        if self.inferred_rotors:
            notes.append(
                f"No motion can tell the rotor from the link at {listing(self.inferred_rotors)}. There the"
                " rotor is given the inertia that the file's links, with any load, do not explain."
            )
        nodes = count(len(self.network.centres), "node") if self.network else ""
        return [*notes, f"The model has a network of {nodes}." if nodes else "The model has no network."]

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain data."""
        errors = {name: for_json(self.error(name)) for name in self.predicted}
        return {
            "joints": list(self.arm.joints),
            "held_out_error": errors,
            "drive": self.drive,
            "base_parameters": self.table()["base_parameters"],
            "unrevealed": self.unrevealed,
            "network_nodes": len(self.network.centres) if self.network else 0,
            "delay": self.delay,
            "window": self.window,
            "warnings": self.warnings,
            "notes": self.notes,
        }


def _rms(values: Array, chosen: np.ndarray) -> Array:
    return np.sqrt(np.ma.array(values**2, mask=~chosen).mean(axis=1).filled(np.nan))
