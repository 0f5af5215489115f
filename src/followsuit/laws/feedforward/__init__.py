"""The state and the input that hold an agent on its target, from the target's derivatives.

A law calls `plan(design)` before the run, hands on the plan's `parameters`, and calls `holding(agent)`.
"""

from followsuit.laws.feedforward.online import HELD_INPUT, HELD_STATE, Holding, holding
from followsuit.laws.feedforward.planning import FeedforwardPlan, plan

__all__ = ["HELD_INPUT", "HELD_STATE", "FeedforwardPlan", "Holding", "holding", "plan"]
