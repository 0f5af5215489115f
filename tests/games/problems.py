"""Problems whose answers are known, and networks that learning is tried on."""

import numpy as np

import followsuit as fs

ALONE = {"edges": [[0, 1]]}
RING = {"kind": "ring", "agents": 5, "pinned": [3]}
ACTUATORS = {"b": [1.0, 1.5, -0.7, 0.5, -1.2]}


def equations(dynamics, inputs=("u",), leader=None, graph=ALONE, parameters=None, **tables):
    states = [f"x{k + 1}" for k in range(len(dynamics))]
    plant = {"kind": "equations", "states": states, "inputs": list(inputs), "dynamics": dynamics}
    tables = {"controller": {"kind": "fadp"}, "agents": {"spread": 1.0}, **tables}
    plant["parameters"] = parameters or {}
    return fs.Scenario(graph=graph, plant=plant, leader={"state": leader or [0.0] * len(states)}, **tables)


def quadratic_value(**tables):
    """Vamvoudakis and Lewis: V = x1²/2 + x2². Returns the scenario and the optimal policy."""
    g = "(cos(2 * x1) + 2)"
    scenario = equations(["-x1 + x2", f"-x1 / 2 - x2 * (1 - {g}^2) / 2 + {g} * u"], **tables)
    return scenario, lambda x: -((np.cos(2 * x[0]) + 2) * x[1])[None]


def quartic_value(**tables):
    """V = q + q²/4 + 0.3 x1³ with q = x1² + x1 x2 + x2². With ∇V = M x, f = g gᵀ M x / 4 - M⁻¹ x."""
    s = "(1 + (x1^2 + x1 * x2 + x2^2) / 2)"
    a, d = f"(2 * {s} + 0.9 * x1)", f"(2 * {s})"
    det = f"({a} * {d} - {s}^2)"
    dynamics = [
        f"-({d} * x1 - {s} * x2) / {det}",
        f"({s} * x1 + {d} * x2) / 4 - ({a} * x2 - {s} * x1) / {det} + u",
    ]

    def policy(x):
        return -((1 + (x[0] ** 2 + x[0] * x[1] + x[1] ** 2) / 2) * (x[0] + 2 * x[1]) / 2)[None]

    return equations(dynamics, **tables), policy


def four_states(**tables):
    """V = |x|² + |x|⁴/8 + x1 x3, with two inputs. With ∇V = M x and J skew, f = g gᵀ∇V/4 - M⁻¹x + J∇V."""
    s = "(2 + (x1^2 + x2^2 + x3^2 + x4^2) / 2)"
    v = [f"({s} * x1 + x3)", f"({s} * x2)", f"({s} * x3 + x1)", f"({s} * x4)"]
    back = [f"({s} * x1 - x3) / ({s}^2 - 1)", f"x2 / {s}", f"({s} * x3 - x1) / ({s}^2 - 1)", f"x4 / {s}"]
    g = "(1 + sin(x1) / 2)"
    dynamics = [
        f"-{back[0]} + 0.2 * {v[2]}",
        f"-{back[1]} + 0.2 * {v[3]}",
        f"-{back[2]} - 0.2 * {v[0]} + {v[2]} / 4 + u1",
        f"-{back[3]} - 0.2 * {v[1]} + {g}^2 * {v[3]} / 4 + {g} * u2",
    ]

    def policy(x):
        s = 2 + (x**2).sum(axis=0) / 2
        return -np.array([s * x[2] + x[0], (1 + np.sin(x[0]) / 2) * s * x[3]]) / 2

    return equations(dynamics, ("u1", "u2"), **tables), policy


def policy_error(policy, optimal, states):
    """Relative RMS over the unit box."""
    x = np.random.default_rng(1).uniform(-1, 1, (states, 4000))
    return np.linalg.norm(policy.control(1, x, x) - optimal(x)) / np.linalg.norm(optimal(x))


def ring(dynamics, inputs=("u",), leader=None, **tables):
    tables = {"cost": {"R_neighbour": 0.1}, "simulation": {"duration": 60.0}, **tables}
    return equations(dynamics, inputs, leader, RING, ACTUATORS, **tables)


NETWORKS = {
    "inverted pendulums": lambda: ring(["x2", "sin(x1) + b * u"]),
    "Duffing oscillators": lambda: ring(["x2", "x1 - x1^3 + b * u"], leader=[1.6, 0.0]),
    "coupled pendulum pairs": lambda: ring(
        [
            "x3",
            "x4",
            "-sin(x1) + (x2 - x1) / 2 + b * u1",
            "-sin(x2) + (x1 - x2) / 2 + (1 - x2^2) * x4 / 2 + b * u2",
        ],
        ("u1", "u2"),
        [0.5, 1.5, 0.0, 0.0],
    ),
}


def random_linear(seed):
    """Three to six agents with two to four states. Odd seeds are unstable. Half the graphs are rings."""
    rng = np.random.default_rng(seed)
    agents, n, m = (int(k) for k in rng.integers((3, 2, 1), (7, 5, 3)))
    A = rng.normal(size=(n, n))
    A += np.eye(n) * (rng.uniform(0.1, 1) * (1 if seed % 2 else -1) - np.linalg.eigvals(A).real.max())
    numbers = range(1, agents + 1)
    if seed % 4 < 2:
        edges = {(int(rng.integers(i)), i) for i in numbers}
    else:
        edges = {(0, 1), *((i, i % agents + 1) for i in numbers)}
    edges |= {(j, i) for i in numbers for j in numbers if i != j and rng.random() < 0.2}
    return fs.Scenario(
        graph=[[*edge, rng.uniform(0.5, 1.5)] for edge in sorted(edges)],
        plant=(A, rng.normal(size=(n, m))),
        leader={"state": rng.normal(size=n)},
        agents={"spread": 1.0},
        cost={"Q": rng.uniform(0.5, 2, n), "R": rng.uniform(0.5, 2), "R_neighbour": rng.uniform(0, 0.3)},
        controller="fadp",
    )


def scalar_agents(**tables):
    """Unlike drifts and an input gain that depends on the state, at offsets from a leader that decays."""
    plant = {
        "kind": "equations",
        "states": ["x"],
        "inputs": ["u"],
        "dynamics": ["a * x + b * x^2 + (cos(2 * x) + 2) * u"],
        "parameters": {"a": [1.0, -0.5, 0.5, 0.8, -1.0], "b": [0.2, -0.3, 0.4, 0.1, -0.2]},
    }
    tables = {"controller": "fadp", "simulation": {"duration": 20.0}, "cost": {"R_neighbour": 0.1}, **tables}
    agents = {"spread": 1.0, "offsets": [[0.5], [-0.5], [1.0], [-1.0], [0.2]]}
    return fs.Scenario(
        graph=RING, plant=plant, leader={"trajectory": ["2 * exp(-t)"]}, agents=agents, **tables
    )


def spatial_quadrotors(**tables):
    """Four with 12 states, in a square around a leader that circles, from tilts of up to 45 degrees."""
    dynamics = {
        "x": "vx",
        "y": "vy",
        "z": "vz",
        "roll": "p + (q * sin(roll) + r * cos(roll)) * tan(pitch)",
        "pitch": "q * cos(roll) - r * sin(roll)",
        "yaw": "(q * sin(roll) + r * cos(roll)) / cos(pitch)",
        "vx": "thrust / m * (cos(roll) * sin(pitch) * cos(yaw) + sin(roll) * sin(yaw))",
        "vy": "thrust / m * (cos(roll) * sin(pitch) * sin(yaw) - sin(roll) * cos(yaw))",
        "vz": "thrust / m * cos(roll) * cos(pitch) - 9.81",
        "p": "(tx + (Jy - Jz) * q * r) / Jx",
        "q": "(ty + (Jz - Jx) * p * r) / Jy",
        "r": "(tz + (Jx - Jy) * p * q) / Jz",
    }
    plant = {
        "kind": "equations",
        "states": list(dynamics),
        "inputs": ["thrust", "tx", "ty", "tz"],
        "dynamics": list(dynamics.values()),
        "parameters": {"m": [1.0, 1.2, 0.9, 1.1], "Jx": 0.02, "Jy": 0.02, "Jz": 0.04},
        "outputs": {name: name for name in ("x", "y", "z", "yaw")},
    }
    agents = {
        "spread": [1, 1, 1, np.pi / 4, np.pi / 4, 0.5, *[0.5] * 6],
        "offsets": [[x, y, 0, 0] for x in (-1, 1) for y in (-1, 1)],
    }
    leader = {"trajectory": ["2 * cos(0.3 * t)", "2 * sin(0.3 * t)", "2", "0"]}
    tables = {"controller": "fadp", "simulation": {"duration": 20.0}, "leader": leader, **tables}
    return fs.Scenario(
        graph={"kind": "chain", "agents": 4, "pinned": [1]}, plant=plant, agents=agents, **tables
    )
