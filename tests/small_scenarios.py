"""Scenarios with closed forms, for the tests of results, reports and studies."""

import followsuit as fs


def decay(name="decay", agents=3, rate=0.0, **simulation):
    """x' = rate x + u with u = -2 e, every agent pinned: x_i = x_i(0) exp((rate - 2) t)."""
    return fs.Scenario(
        name,
        graph={"kind": "star", "agents": agents},
        plant={
            "kind": "equations",
            "states": ["x"],
            "inputs": ["u"],
            "dynamics": ["rate * x + square * x^2 + u"],
            "parameters": {"rate": rate, "square": 0.0},
        },
        leader={"state": [0.0]},
        agents={"spread": 1.0},
        controller={"kind": "linear", "K": [[2.0]]},
        simulation={"duration": 3.0, **simulation},
    )


def risky(**simulation):
    """x' = x² - 2x for one agent: it blows up exactly when it starts above 2, as 1 start in 6 does."""
    return decay("risky", 1, duration=12.0, **simulation).set(
        {"plant.parameters.square": 1.0, "agents.spread": 3.0}
    )


def short_arms(**changes):
    changes = {"simulation.duration": 0.5, "agents.initial": None, "agents.spread": 1.0, **changes}
    return fs.load("published-arms", changes)


class Damper(fs.Law):
    """A user's law, with a memory of its own."""

    def __init__(self, gain=2.0):
        self.gain = gain

    def parameters(self, design):
        return {"gain": self.gain}

    def control(self, agent):
        agent.memory("total", [0.0])
        agent.rate("total", agent.error)
        return -agent.parameters["gain"] * agent.error
