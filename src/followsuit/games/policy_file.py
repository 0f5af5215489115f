"""The policy file: versioned JSON that holds numbers and the names of arithmetic operations, never code."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback, Form, Region
from followsuit.games.learned_for import LearnedFor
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
    learned_for: LearnedFor

    def text(self) -> str:
        data = {"format": FORMAT, "version": VERSION, "learned_for": self.learned_for.model_dump()}
        data |= {"training": self.training.model_dump(), "agents": [*map(_plain, self.feedbacks)]}
        return json.dumps(data, allow_nan=False) + "\n"

    def check(self, system: System, strict: bool) -> None:
        """Refuses a system of another shape and, if `strict`, one that poses another problem."""
        agents, states = len(self.feedbacks), len(self.learned_for.states)
        if system.initial.shape != (agents, states) or any(
            _sizes(self.feedbacks[i]) != (len(group.model.states), len(group.model.inputs))
            for group in system.groups
            for i in group.agents
        ):
            inputs = listing(sorted({len(feedback.scale) for feedback in self.feedbacks}), "or")
            shape = f"{count(agents, 'agent')} with {count(states, 'state')} and {inputs} input(s)"
            raise ScenarioError(KEY, f"The policy is for {shape}.", _AGAIN)
        tracking = self.feedbacks[0].form.tracking
        if len(system.shared) != len(self.learned_for.offsets[0]) or not (
            tracking or len(system.shared) == states
        ):
            raise ScenarioError(KEY, "The policy is for other outputs.", _AGAIN)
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
            else self.learned_for.outside(system, self.feedbacks[0].form.tracking)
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
    if isinstance(value, tuple):
        return [*map(_plain, value)]
    if isinstance(value, Form):
        return value.model_dump()
    return value.tolist() if isinstance(value, np.ndarray) else value


def _saved(data: dict[str, Any]) -> Saved:
    learned = LearnedFor.model_validate(data["learned_for"])
    n, shared = len(learned.states), len(learned.offsets[0])
    feedbacks = [_feedback(agent, shared, len(data["agents"])) for agent in data["agents"]]
    _array(learned.offsets, len(feedbacks), shared), _array(learned.spread, n)
    groups = [(agents, (len(plant.states), len(plant.inputs))) for agents, plant, _ in learned.carried]
    if not groups:
        _array(learned.points, 6, 1 + n)
        groups = [(np.array([i]), (n, len(each.scale))) for i, each in enumerate(feedbacks)]
    if scope := learned.scope:
        _array(scope.reach, n), _array(scope.places, 2, n)
    training = Training.model_validate(data["training"])
    alike = [agents for agents, _ in groups] if learned.models else [range(len(feedbacks))]
    if (
        {int(i): sizes for agents, sizes in groups for i in agents} != dict(enumerate(map(_sizes, feedbacks)))
        or any(len({_shape(feedbacks[i]) for i in agents}) != 1 for agents in alike)
        or len({(each.form, *(route.shape for route in each.routes)) for each in feedbacks}) != 1
        or training.chosen not in range(len(training.stages))
    ):
        raise ValueError
    return Saved(feedbacks, training, learned)


def _sizes(feedback: Feedback) -> tuple[int, int]:
    """Its numbers of states and of inputs."""
    return len(feedback.critic.P), len(feedback.scale)


def _shape(feedback: Feedback) -> tuple[object, ...]:
    """What the feedbacks of a group must share."""
    on_state, on_error = feedback.acting.state_rules, feedback.acting.error_rules
    rules = on_state.directions.shape, on_state.weights.size // len(feedback.acting.P), len(on_error)
    return feedback.critic.P.shape, rules, feedback.actor is None, feedback.region is None


def _feedback(data: dict[str, Any], shared: int, agents: int) -> Feedback:
    inputs, (n, heard) = len(data["scale"]), np.shape(data["critic"]["P"])
    # In version 1, further columns are for the sum of the neighbours' errors.
    data = {"form": {"width": n}, "routes": [[[1]]] * 2 * (heard > n), "sources": [], **data}
    form, sources = (
        Form.model_validate(data["form"]),
        tuple(range(agents + 1).index(j) for j in data["sources"]),
    )
    routes: list[Array] = []
    for route in data["routes"]:
        routes.append(_array(route, len(route), len(routes[-1]) if routes else 1))
    places = sum(map(len, routes[1::2]))
    if heard != n + form.tracking * shared + places * form.width or len(routes) % 2 or form.width < n:
        raise ValueError
    if len(sources) != places and (sources or places > 1):
        raise ValueError
    actor = None if data["actor"] is None else _critic(data["actor"], n, inputs, heard)
    region = data["region"]
    if region is not None:
        box = (_array(region[name], n + heard) for name in ("centre", "half_widths"))
        region = Region(*box, fallback=_array(region["fallback"], inputs if actor else n, heard))  # type: ignore[misc]
    scale, critic = _array(data["scale"], inputs, inputs), _critic(data["critic"], n, n, heard)
    return Feedback(scale, critic, actor, region, tuple(routes), sources, form)


def _critic(data: dict[str, Any], n: int, rows: int, heard: int) -> Critic:
    def rules(part: dict[str, Any], inputs: int, *output: int) -> FuzzyModel:
        m = len(part["phi"])
        shapes = {"directions": (m, inputs), "translations": (m,), "phi": (m,), "weights": (m, *output)}
        return FuzzyModel(**{name: _array(part[name], *shape) for name, shape in shapes.items()})

    on_state, inputs, columns = data["state_rules"], n, heard
    if on_state["phi"]:
        inputs, columns = len(on_state["directions"][0]), len(on_state["weights"][0]) // rows
    if inputs not in (n, 2 * n) or columns not in range(n, heard + 1):
        raise ValueError
    return Critic(
        _array(data["P"], rows, heard), rules(on_state, inputs, rows * columns), rules(data["error_rules"], n)
    )


def _array(values: Any, *shape: int) -> Array:
    array = np.asarray_chkfinite(values, dtype=float)
    if array.size and array.ndim != len(shape):
        raise ValueError
    return array.reshape(shape)
