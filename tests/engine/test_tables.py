"""Tapes that are followed as tables give the same bits as straight code."""

import casadi as ca
import numpy as np
import pytest

import followsuit as fs
from followsuit.engine import storage
from followsuit.engine.llvm.target import Target
from followsuit.engine.machine import Compiled, Machine
from followsuit.engine.program import Alone, Assign, Buffer, Each, Load, Program, Reduce, Store, While
from followsuit.simulation import simulation

OPERATIONS = [ca.plus, ca.minus, ca.times, ca.fmin, ca.atan2, ca.copysign, ca.lt, ca.logic_or]
OPERATIONS += [lambda a, b: ca.sin(a) * b - a, lambda a, b: ca.if_else(a > b, ca.tanh(a), -b)]


def table_everything(monkeypatch):
    monkeypatch.setattr(storage, "LARGE_PROGRAM", 0)
    monkeypatch.setattr(storage, "LONG_TAPE", 0)


def random_run(seed, width, across_runs, straightened=False):
    """The state is overwritten by expressions of itself, by constants, and by its own rows."""
    random, program = np.random.default_rng(seed), Program(across_runs=across_runs)
    cells = program.table()
    x, y, shared, total = cells.field(12), cells.field(12), program.hub.field(2), program.hub.field(12)

    def mixed(*columns):
        leaves = [*ca.vertcat(*columns, 0.3, -2).nonzeros()]
        nodes = list(leaves)
        for _ in range(80):
            a, b = (nodes[k] for k in random.integers(len(nodes), size=2))
            nodes.append(random.choice(OPERATIONS)(a, b))
        return [part[k] for part in (leaves, nodes) for k in random.integers(len(part), size=6)]

    body = [Assign((y, mixed(x, shared, cells.position))), Assign((x, mixed(x, y)), (y, mixed(x, y)))]
    body += [Assign((x, mixed(x, y))), Reduce("sum", total, mixed(x, y))]
    program.entries["mix"] = [
        Assign((shared, shared[::-1])),
        Each({cells: body}),
        Assign((total, mixed(total))),
    ]
    machine = Machine(Compiled(program, Target(width)), {cells: 24})
    machine.write(x, random.normal(size=(12, 24)))
    machine.write(shared, [[0.5], [-1.5]])
    machine.compiled.tables.straighten(everything=straightened)
    machine.run("mix")
    return len(machine.compiled.storage.tabled), machine.read(x).tobytes(), machine.read(total).tobytes()


@pytest.mark.parametrize(
    ("width", "across_runs"), [(1, False), (2, True), (4, False), (8, False), (8, True), (16, False)]
)
def test_random_programs(monkeypatch, width, across_runs):
    straight = [random_run(seed + 2 * width, width, across_runs) for seed in range(2)]
    table_everything(monkeypatch)
    for seed, (tabled, *expected) in enumerate(straight):
        assert not tabled
        assert random_run(seed + 2 * width, width, across_runs) == (6, *expected)
        assert random_run(seed + 2 * width, width, across_runs, straightened=True) == (6, *expected)


def test_a_table_in_heavy_use_is_replaced_while_threads_run(monkeypatch):
    table_everything(monkeypatch)
    program, flag = Program(), Buffer()
    cells = program.table()
    x, passes, done = cells.field(), program.hub.field(), program.hub.field()
    once, often = Assign((x, 1)), Assign((x, x + 2))
    body = [Each({cells: [often]}), Assign((passes, passes + 1))]
    poll = [Alone([Load(done, flag, 0), Store(flag, 1, done)]), Load(done, flag, 1)]
    program.entries["count"] = [Each({cells: [once]}), While(1 - done, [*body, *poll])]
    machine = Machine(Compiled(program, Target(4)), {cells: 256}, threads=2)
    machine.bind(flag, stop := np.zeros(8))
    tables = machine.compiled.tables

    def straight(statement):
        return tables.state[[table.tape for table in tables.tables].index(statement.tape), 1] != 0

    machine.run("count", watch=lambda: stop.__setitem__(0, straight(often)))
    assert not straight(once)
    np.testing.assert_array_equal(machine.read(x), 1 + 2 * machine.read(passes)[0, 0])


@pytest.mark.parametrize(
    ("name", "changes"), [("arms-in-the-field", {}), ("van-der-pol", {"controller": {"kind": "lqr"}})]
)
def test_whole_runs(monkeypatch, name, changes):
    scenario = fs.load(name, changes)
    straight = fs.simulate(scenario)
    table_everything(monkeypatch)
    monkeypatch.setattr(simulation, "_loops", {})
    tabled = fs.simulate(scenario)
    np.testing.assert_array_equal(tabled.states, straight.states)
    np.testing.assert_equal(dict(tabled.metrics), dict(straight.metrics))
