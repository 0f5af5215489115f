"""Prints the tables of the worked problems, and that of clock errors."""

import numpy as np
from cases import row

import followsuit as fs

if __name__ == "__main__":
    no_radio = {"controller.radio": False}
    row("Headway (s)", "String gain with radio", "With radar alone")
    row(*["---"] * 3)
    for headway in (0.3, 0.8, 3.5):
        cases = (fs.load("headway", {"controller.headway": headway} | own) for own in ({}, no_radio))
        row(headway, *(f"{fs.margins(case).string_gain:.3f}" for case in cases))
    row("Loss", "Messages", "RMS error")
    row(*["---"] * 3)
    for loss in (0, 0.3, 0.5, 0.9):
        cases = (fs.load("event-triggered", {"links.loss": loss, "simulation.seed": k}) for k in range(50))
        found = [fs.simulate(case).metrics for case in cases]
        messages, error = (np.median([each[name] for each in found]) for name in ("messages", "rms_error"))
        row(f"{loss:.0%}", round(messages), f"{error:.2g}")
    row("Clocks agree within (ms)", "RMS error (rad)")
    row(*["---"] * 2)
    for milliseconds in (0, 0.1, 1, 10):
        case = fs.load("arms-in-the-field", {"links.clock_error": milliseconds / 1000})
        row(milliseconds, f"{fs.simulate(case).metrics['rms_error']:.1e}")
