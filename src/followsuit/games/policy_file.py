"""The policy file: versioned JSON that holds numbers and the names of arithmetic operations, never code."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback, Region
from followsuit.games.purpose import Purpose
from followsuit.games.training import Training
from followsuit.parameters import Array
from followsuit.phrases import count, listing, name_agents, quote
from followsuit.plants.fuzzy import FuzzyModel
from followsuit.simulation.system import System

FORMAT, VERSION = "followsuit policy", 2
KEY = "controller.file"
_AGAIN = "Make a new one with `followsuit learn`."


@dataclass(frozen=True, eq=False, repr=False)
class Saved:
    feedbacks: Sequence[Feedback]
    training: Training
    learned_for: Purpose

    def text(self) -> str:
        data = {"format": FORMAT, "version": VERSION, "learned_for": self.learned_for.model_dump()}
        data |= {"training": self.training.model_dump(), "agents": [*map(_plain, self.feedbacks)]}
        return json.dumps(data, allow_nan=False) + "\n"

    def check(self, system: System, strict: bool) -> None:
        """Refuses a system of another shape and, if `strict`, one that poses another problem."""
        agents, states = len(self.feedbacks), len(self.learned_for.states)
        if system.initial.shape != (agents, states) or any(
            len(self.feedbacks[i].scale) != len(group.plant.inputs)
            for group in system.groups
            for i in group.agents
        ):
            inputs = listing(sorted({len(feedback.scale) for feedback in self.feedbacks}), "or")
            shape = f"{count(agents, 'agent')} with {count(states, 'state')} and {inputs} input(s)"
            raise ScenarioError(KEY, f"The policy is for {shape}.", _AGAIN)
        if strict and (different := self.learned_for.differences(system)):
            raise ScenarioError(
                KEY,
                f"The policy was learned and validated for another {listing(different)}.",
                "Learn again, or set controller.strict = false to run it anyway.",
            )
        if strict and (outside := self.outside(system)):
            raise ScenarioError(
                KEY,
                f"The policy is not validated outside its box, where {name_agents(outside)} would start.",
                "Learn again with a wider agents.spread, or set controller.strict = false to run it anyway.",
            )

    def outside(self, system: System) -> list[int]:
        """The agents that start outside its box. Stable poles have no deadline, and hold from any start."""
        return (
            []
            if self.training.stages[self.training.chosen].deadline is None
            else self.learned_for.outside(system)
        )

    def validation(self, system: System) -> list[str]:
        """What was checked when it was learned, if that holds for this system."""
        if self.learned_for.covers(system) and not self.outside(system):
            return self.training.summary()
        return ["The saved policy is not known to be validated for this scenario. Try `followsuit sweep`."]


@functools.lru_cache(maxsize=8)
def parse(text: str) -> Saved:
    try:
        data = json.loads(text)
        if data["format"] != FORMAT:
            raise KeyError
        if (version := data["version"]) in (1, VERSION):
            return _saved(data)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise ScenarioError(KEY, "This is not a policy file, or it is damaged.", _AGAIN) from None
    cause = (
        f"The policy file has version {quote(version)}, and this followsuit reads up to version {VERSION}."
    )
    raise ScenarioError(KEY, cause, "Upgrade followsuit, or learn the policy again.")


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _saved(data: dict[str, Any]) -> Saved:
    purpose = Purpose.model_validate(data["learned_for"])
    n = len(purpose.states)
    feedbacks = [_feedback(agent, n) for agent in data["agents"]]
    _array(purpose.offsets, len(feedbacks), n)
    if purpose.models:
        sizes = {int(i): (len(m.states), len(m.inputs)) for agents, m in purpose.carried for i in agents}
        if sizes != {i: (n, len(feedback.scale)) for i, feedback in enumerate(feedbacks)}:
            raise ValueError
    else:
        _array(purpose.points, 6, 1 + n)
    if scope := purpose.scope:
        _array(scope.reach, n), _array(scope.places, 2, n)
    _array(purpose.spread, n)
    shapes = {*map(_shape, feedbacks)}
    if len(shapes) != 1 or feedbacks[0].critic.P.shape not in ((n, n), (n, 2 * n)):
        raise ValueError
    training = Training.model_validate(data["training"])
    if training.chosen not in range(len(training.stages)):
        raise ValueError
    return Saved(feedbacks, training, purpose)


def _shape(feedback: Feedback) -> tuple[object, ...]:
    """What all agents' feedbacks must share."""
    rules = len(feedback.acting.state_rules), len(feedback.acting.error_rules)
    return feedback.critic.P.shape, rules, feedback.actor is None, feedback.region is None


def _feedback(data: dict[str, Any], n: int) -> Feedback:
    inputs, heard = len(data["scale"]), len(data["critic"]["P"][0])
    actor = None if data["actor"] is None else _critic(data["actor"], n, inputs, heard)
    region = data["region"]
    if region is not None:
        box = (_array(region[name], n + heard) for name in ("centre", "half_widths"))
        region = Region(*box, fallback=_array(region["fallback"], inputs if actor else n, heard))  # type: ignore[misc]
    scale, critic = _array(data["scale"], inputs, inputs), _critic(data["critic"], n, n, heard)
    return Feedback(scale, critic, actor, region)


def _critic(data: dict[str, Any], n: int, rows: int, heard: int) -> Critic:
    def rules(part: dict[str, Any], *output: int) -> FuzzyModel:
        m = len(part["phi"])
        shapes = {"directions": (m, n), "translations": (m,), "phi": (m,), "weights": (m, *output)}
        return FuzzyModel(**{name: _array(part[name], *shape) for name, shape in shapes.items()})

    return Critic(
        _array(data["P"], rows, heard), rules(data["state_rules"], rows * heard), rules(data["error_rules"])
    )


def _array(values: Any, *shape: int) -> Array:
    array = np.asarray_chkfinite(values, dtype=float)
    if array.size and array.ndim != len(shape):
        raise ValueError
    return array.reshape(shape)
