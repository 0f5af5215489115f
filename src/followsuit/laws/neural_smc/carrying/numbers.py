"""The numbers that carrying adds to the law's, and what it asks of the network."""

import numpy as np

from followsuit.carrying.news import News
from followsuit.errors import ScenarioError
from followsuit.laws.law import Design
from followsuit.laws.neural_smc import defaults
from followsuit.laws.neural_smc.carrying import weighing
from followsuit.laws.neural_smc.gains import ENCODER_NOISE, Gains
from followsuit.laws.neural_smc.options import NeuralSmcOptions
from followsuit.network.conditions import Links
from followsuit.parameters import Parameters, PerAgent, rows
from followsuit.plants.rigid.frames import pose

SHARING_RATE, SHARING_PHASE = 5.0, 0.12
"""The greatest rate of sharing (1/s), and the greatest product of it and the age of a neighbour's message."""


def numbers(options: NeuralSmcOptions, design: Design) -> Parameters:
    graph, own, gains = design.graph, defaults.numbers(options, design), Gains(options, design)
    links, tick = design.links or Links(), design.sample_time or 0.0
    _require_fitting(options, design)
    news = News.of(graph, links, tick)
    _require_connected(news)
    damping = np.diagonal(gains.damping, axis1=1, axis2=2).mean(axis=0)
    noise = 1 + gains.arm.value("coulomb") + 0.05 * np.abs(gains.sizes.gravity).max(axis=0)
    between_arms = graph.receivers[graph.senders > 0]
    return {
        **own,
        "diameter": news.diameter,
        "senders": PerAgent(np.bincount(between_arms, minlength=graph.agents + 1)[design.agents + 1]),
        "notice": news.notice,
        "starting notice": news.notice + news.hop,
        "period": links.longest_period(tick) + tick + links.longest_delay - links.delay,
        "sharing rate": (options.sharing and graph.agents > 1)
        * min(SHARING_RATE, SHARING_PHASE / news.hop, gains.bandwidth / 6),
        "weighing begins": weighing.BEGINS * np.sqrt(gains.noise / ENCODER_NOISE)
        + gains.delay
        + 2 * max(tick - 0.001, 0),
        "max_squeeze": options.max_squeeze,
        "portion": PerAgent(_portions(design)),
        "servo damping": damping,
        "servo stiffness": damping * own["slope"] + own["P"],
        "torque weights": (noise.min() / noise) ** 2,
    }


def _portions(design: Design) -> np.ndarray:
    """How much of the weight each arm bears at the start, and at least a tenth of its share."""
    arm, p = design.plant, design.plant.parameters
    down = (
        pose([0, 0, 0], arm.value("object angles"))[:3, :3].T
        @ arm.value("base")[:, :3]
        @ arm.value("gravity")
    )
    strengths = rows(p["object strength"])
    if not down.any():
        return strengths
    return np.maximum(rows(p["object share"])[:, :3, :3] @ down @ down / (down @ down), strengths / 10)


def _require_connected(news: News) -> None:
    if (news.hops < 0).any():
        sender, receiver = np.argwhere(news.hops < 0)[0] + 1
        cause = f"Arm {receiver} could never hear of arm {sender}, and they hold one object."
        raise ScenarioError("graph", cause, 'Add edges that lead back, or use kind = "ring".')


def _require_fitting(options: NeuralSmcOptions, design: Design) -> None:
    refused = {
        "controller.coupling": options.coupling,
        "controller.on_fault": options.on_fault != "stop-all",
        "graph.phases": design.phases,
    }
    for key in (key for key, given in refused.items() if given):
        raise ScenarioError(key, "Arms that hold an object always move and stop together.", "Remove it.")
    if options.model == "none":
        raise ScenarioError(
            "controller.model", "Without a model, the arms would let the object sag.", "Remove it."
        )
