"""Puts each claim of the two papers to the test, and writes docs/papers.md and the README's picture.

python benchmarks/papers.py
"""

import time
from functools import partial
from pathlib import Path

import jinja2
import numpy as np

import followsuit as fs
from followsuit.display import style
from followsuit.display.chart import Chart, Line
from followsuit.display.picture import grid
from followsuit.display.table import Table
from followsuit.display.text import number
from followsuit.display.traces import positive
from followsuit.results.pictures import error_chart, error_curve

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
STARTS = 64
LAWS = {"As printed": "neural-smc-published", "Repaired": "neural-smc"}
RING = {"kind": "ring", "agents": 5, "pinned": [3]}


def arms(kind, changes):
    """The published arms under one of LAWS, or None if it refuses a graph that the changes give it."""
    scenario = fs.load("published-arms")
    if kind != scenario.get("controller.kind"):
        scenario = scenario.replace(controller=kind)
    try:
        return fs.simulate(scenario.set(changes))
    except fs.ScenarioError:
        if "graph" not in changes:
            raise
        return None


def arms_table(cases):
    def cells(changes):
        for kind in LAWS.values():
            result = arms(kind, changes)
            yield from (
                (result.metrics["rms_error"], result.metrics["input_variation"])
                if result
                else ["refused"] * 2
            )

    header = [f"{law}: {what}" for law in LAWS for what in ("error", "chattering")]
    return Table(["Case", *header], [[name, *cells(changes)] for name, changes in cases.items()])


def arms_tables():
    surfaces = {
        f"{surface.upper()}, masses x{scale:g}": {
            "controller.surface": surface,
            "controller.mass_scale": scale,
        }
        for scale in (1.0, 1.5)
        for surface in ("pd", "pid")
    }
    networks = {
        f"Network {word}, masses x{scale:g}": {
            "controller.network": word == "on",
            "controller.mass_scale": scale,
        }
        for scale in (1.0, 1.5)
        for word in ("off", "on")
    }
    graphs = {"Every arm hears the leader": {}, "A ring in which only arm 3 does": {"graph": RING}}
    blind = (
        arms("neural-smc-published", {"controller.mass_scale": 0.0}),
        arms("neural-smc", {"controller.model": "none"}),
    )
    return {
        "surfaces": arms_table(surfaces),
        "networks": arms_table(networks),
        "graphs": arms_table(graphs),
        "blind": [result.metrics["rms_error"] for result in blind],
    }


def game_table(scenario, controllers):
    """Over the same random starts. The mean cost is inf if any run diverges."""
    rows = []
    for name, runs in fs.compare(scenario, controllers, STARTS, seed=1000).sweeps.items():
        settled = np.isfinite(runs.metrics["settling_time"])
        rows.append([name, runs.totals("cost").mean(), settled.sum(), runs.diverged.sum()])
    return Table(["Controller", "Mean cost", "Settled", "Diverged"], rows)


def game_tables():
    printed = {"kind": "fadp-published"}
    probing = {**printed, "probing": {"amplitude": 1.0, "until": 10.0}}
    laws = {"u = 0": "none", "As printed": printed, "As printed, with probing": probing}
    example = fs.load("published-game", {"agents.initial": None, "agents.spread": 0.2})
    oscillators = fs.load("van-der-pol")
    integrators = oscillators.replace(
        plant={"kind": "linear", "A": [[0, 1], [0, 0]], "B": [[0], [1]]}, leader={"state": [0, 0]}
    )
    others = {**laws, "lqr": "lqr", "Repaired": {"kind": "fadp"}}
    return {
        "example": game_table(example, laws),
        "integrators": game_table(integrators, others),
        "oscillators": game_table(oscillators, others),
    }


def approximation_table():
    """Least squares fits of e1 e2 on a square, scored on other points."""
    train, test = np.random.default_rng(0).uniform(-1, 1, (2, 2, 4000))
    models = {
        "As printed: translations of each input": fs.FuzzyModel.translated([np.linspace(-1, 1, 21)] * 2, 1.5),
        "Repaired: translations of sums of inputs": fs.FuzzyModel.covering(
            [-1, -1], [1, 1], 6, np.linspace(-1, 1, 7)
        ),
    }
    truth, rows = test.prod(axis=0), []
    for name, model in models.items():
        error = model.fit(train, train.prod(axis=0))(test) - truth
        rows.append([name, len(model), 100 * np.linalg.norm(error) / np.linalg.norm(truth)])
    return Table(["Model", "Terms", "RMS error (%)"], rows)


def policy_tables():
    scenario, gaps, networks = fs.load("van-der-pol"), [], []
    laws = {
        "lqr": "lqr",
        "fadp": "fadp",
        "fadp with the neighbours' errors": {"kind": "fadp", "information": "neighbours"},
        "fadp with the whole network's errors": {"kind": "fadp", "information": "network"},
        "actor-critic": "actor-critic",
    }
    for name, law in laws.items():
        chosen, start = scenario.replace(controller=law), time.process_time()
        policy = None if law == "lqr" else fs.learn(chosen, threads=1)
        spent = time.process_time() - start
        found = fs.verify(chosen, policy, agents=[] if law == "actor-critic" else None)
        if law != "actor-critic":
            gaps.append([name, found.cost.sum(), 100 * found.nash_gap.min(), 100 * found.nash_gap.max()])
        if law in ("fadp", "actor-critic"):
            networks.append([name, policy.weights, spent, found.cost.sum(), 100 * found.settled])
    times = [row[2] / networks[0][2] for row in networks]
    networks = [[*row[:2], round(ratio, 1), *row[3:]] for row, ratio in zip(networks, times, strict=True)]
    return {
        "gaps": Table(["Controller", "Cost", "Least gap (%)", "Largest gap (%)"], gaps),
        "networks": Table(
            ["Controller", "Weights", "Relative time to learn", "Cost", "Settled (%)"], networks
        ),
    }


def arms_picture():
    every_tick = {"simulation.record_time": 0.001, "simulation.record_signals": []}
    printed = arms("neural-smc-published", every_tick)
    repaired = arms("neural-smc", {**every_tick, "graph": RING})
    time, units = repaired.time, repaired.description.units
    early, late = time <= 5, (time >= 20) & (time <= 22)
    angles = [Line(time[early], q, style.colour(k)) for k, q in enumerate(repaired.states[:, 0, early])]
    angles.append(Line(time[early], repaired.leader[0, early], style.INK, "leader", dashed=True))
    laws = (("as printed", printed, "#98a2b0", 0.8), ("followsuit", repaired, style.colour(0), 1.5))
    errors = [Line(time, positive(error_curve(run)), colour, name) for name, run, colour, _ in laws]
    torques = [
        Line(time[late], run.inputs[0, 1, late], colour, width=width) for _, run, colour, width in laws
    ]
    panels = [
        partial(Chart, "Five arms join the leader (rad)", angles),
        partial(error_chart, errors, units),
        partial(Chart, "Elbow torque (N m)", torques),
    ]
    return grid("arms", "", panels, 3.0)


def ratio(table, above, below, column):
    return f"{table.rows[above][column] / table.rows[below][column]:.2f}"


def main():
    arms_picture().save(DOCS / "pictures" / "arms.png")
    template = jinja2.Template((HERE / "papers.md.jinja").read_text("utf-8"), keep_trailing_newline=True)
    games = game_tables() | policy_tables() | {"approximation": approximation_table()}
    page = template.render(arms=arms_tables(), games=games, starts=STARTS, number=number, ratio=ratio)
    (DOCS / "papers.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
