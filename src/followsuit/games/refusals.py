"""Refuses systems for which the game is not defined, or in which every cost is infinite."""

import copy
from collections.abc import Sequence

import numpy as np

from followsuit.engine.affine import affine_rows
from followsuit.errors import ScenarioError
from followsuit.games.model import AffineModel, Local
from followsuit.laws.feedforward import plan
from followsuit.limits import GAME_STATES
from followsuit.parameters import Array
from followsuit.simulation.system import System

RUNAWAY = 1e6
"""A leader has run away once its state is this many times as large as it was."""


def check_scope(system: System, models: Sequence[AffineModel]) -> None:
    unusual = system.graph.unusual
    for key, used, what in (
        ("graph.phases", system.phases, "the graph switches"),
        ("graph", system.by_distance, "the graph follows the agents' distances"),
        ("graph", unusual, unusual),
        ("object", system.carried, "the arms carry an object"),
    ):
        if used:
            fix = (
                "Learn and verify without that. To run with it, name the saved policy in controller.file "
                "and set controller.strict = false."
            )
            raise ScenarioError(key, f"The game is not defined where {what}.", fix)
    if system.initial.size > GAME_STATES:
        cause = f"The network has {system.initial.size:,} states in all."
        raise ScenarioError("graph", cause, f"Learning and verification take at most {GAME_STATES:,}.")
    if not system.spread.any():
        cause = "The box of starts has no width."
        raise ScenarioError("agents.spread", cause, "Give it a positive half-width.")
    for model in models:
        if not all(affine := affine_rows(model.rate, model.u)):
            raise ScenarioError(
                "plant",
                f"The rate of {model.group.model.states[affine.index(False)]} is not affine in the input, "
                "and optimal consensus needs the form f(x) + g(x) u.",
                "Write a limit as plant.input_limit. Take any other function of the input as a new input.",
            )


def check_held(system: System) -> None:
    """Some input must keep the error at zero. A model that was fitted to logs may miss by a little."""
    for group in system.groups:
        if (missed := plan(system.design(group)).nominal.missed) and not group.model.plausible():
            cause, fix = missed.split(" s. ", 1)
            raise ScenarioError("agents.offsets", f"{cause} s, so the cost is infinite.", fix)


def check_limits(system: System, allowed: float) -> None:
    """Refuses a formation that the limited inputs fail to hold for over the `allowed` share of the time."""
    for group in system.groups:
        share, cause = plan(system.design(group)).nominal.beyond_limits
        if share > allowed:
            fix = "No policy settles then. Raise the limit, or ask for a gentler motion."
            raise ScenarioError("plant.input_limit", cause, fix)


def check_coupling(terms: Array, moved: Array) -> None:
    """From the coupling's terms in formation, and in the box of starts."""
    if np.abs(terms).max() > 1e-6 * np.abs(moved).max() + 1e-12:
        cause = "The coupling pulls on agents that are in formation, and the feedforward does not know of it."
        raise ScenarioError("coupling.terms", cause, "Write the terms so that they vanish in the formation.")


def check_finite(local: Local) -> None:
    if not np.isfinite(local.f).all():
        raise ScenarioError(
            "agents.spread",
            "The plant's rate is not finite everywhere in the box of starts.",
            "Make the box smaller, so that it stays where the model holds.",
        )


def check_leader(system: System, span: float, nudge: float = 0.0) -> None:
    """Refuses a leader that runs away within `span` seconds, once its start is moved by `nudge`."""
    leader, t = copy.copy(system.leader), np.linspace(0, span, 513)
    leader.initial = leader.initial + nudge * (1 + np.abs(leader.initial))
    with np.errstate(all="ignore"):
        z = leader.own_states(t)
        value, rate = leader.motion(t, 2, z)
        # Where the integrator gave up, the state is held although its rate would take it far away.
        reach = np.abs(np.vstack([value, rate * t[1]])).max(axis=0)
        stuck = (np.diff(z) == 0).all(axis=0) & (np.abs(rate[:, 1:]).max(axis=0) * t[1] > 1) & bool(len(z))
    lost = ~(reach < RUNAWAY * (1 + reach[0])) | np.r_[False, stuck]
    if lost.any():
        how = "starts on an unstable path, which rounding makes it leave. It then " if nudge else ""
        raise ScenarioError(
            "leader",
            f"The leader {how}grows without bound, by {t[lost.argmax()]:.3g} s.",
            "Start it where its path stays bounded, or give its path as leader.trajectory.",
        )
