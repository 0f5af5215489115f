"""The statements, against NumPy."""

import numpy as np
import pytest
from scipy import stats

from followsuit.engine.llvm.target import Target, link
from followsuit.engine.machine import Compiled, Machine
from followsuit.engine.program import (
    Assign,
    Buffer,
    Each,
    Edges,
    Load,
    Program,
    Random,
    Reduce,
    Routine,
    Store,
    While,
)


def halving(across_runs=False, width=8):
    program = Program(across_runs=across_runs)
    cells = program.table()
    x, total, largest = cells.field(), program.hub.field(), program.hub.field()
    body = [
        While(x > 1, [Assign((x, x / 2), where=x > 1)]),
        Reduce("sum", total, x),
        Reduce("max", largest, x),
    ]
    program.entries["halve"] = [Each({cells: body})]
    return Compiled(program, Target(width)), cells, x, total, largest


@pytest.mark.parametrize("width", [1, 2, 4, 8])
@pytest.mark.parametrize("count", [1, 5, 1003])
def test_sums_are_the_same_on_any_threads_at_any_width_and_across_runs(width, count):
    values = np.random.default_rng(count).uniform(1, 100, (count, width))
    halved = values / 2 ** np.ceil(np.log2(values))
    compiled, cells, x, total, largest = halving(True, width)
    together = Machine(compiled, {cells: count * width})
    together.write(x, values.ravel())
    together.run("halve")
    sums = together.read(total)[0]
    np.testing.assert_allclose(sums, halved.sum(axis=0), rtol=1e-13)
    np.testing.assert_array_equal(together.read(largest)[0], halved.max(axis=0))

    for threads, lanes in ((1, 1), (2, 2), (3, 4), (1, 8), (2, 16), (2, width)):
        compiled, cells, x, total, largest = halving(False, lanes)
        alone = Machine(compiled, {cells: count}, threads=threads)
        alone.write(x, values[:, -1])
        alone.run("halve")
        assert (alone.read(total) == sums[-1]).all()
        assert (alone.read(largest) == halved[:, -1].max()).all()


def test_edges_gather_and_scatter():
    program, source, sink = Program(), Buffer(), Buffer()
    cells = program.table()
    sender, heard, total, place = cells.edges.field(), cells.field(2), cells.field(2), cells.field()
    gather = Edges(cells, [Load(heard, source, sender), Assign((total, total + heard))])
    program.entries["add"] = [Each({cells: [Assign((total, 0)), gather, Store(sink, place, total)]})]
    machine = Machine(Compiled(program, Target(4)), {cells: 8}, {cells: np.array([2, 1])})
    data, found = np.arange(20.0).reshape(2, 10) ** 2, np.zeros((2, 8))
    machine.bind(source, data, 10)
    machine.bind(sink, found, 8)
    machine.write(sender, [3, 4, 5, 6, 9, 0, 0, 2, 7, 1, 8, 1e9])
    machine.write(place, [0, 1, 2, 3, 7, 6, 5, 4])
    machine.run("add")
    np.testing.assert_array_equal(found[:, :4], data[:, 3:7] + data[:, [9, 0, 0, 2]])
    np.testing.assert_array_equal(found[:, 4:], data[:, [9, 8, 1, 7]])


def test_a_long_routine_is_compiled_once_and_assignments_are_simultaneous():
    program = Program()
    cells = program.table()
    x, y = cells.field(2), cells.field(2)
    turned = y
    for _ in range(400):
        turned = np.array([[0.6, -0.8], [0.8, 0.6]]) @ turned
    routine = Routine([Assign((y, turned)), Assign((y[0], y[1]), (y[1], y[0]))])
    program.entries["turn"] = [Each({cells: [Assign((y, x)), routine, routine, Assign((x, y))]})]
    machine = Machine(Compiled(program), {cells: 3})
    start = np.arange(6.0).reshape(2, 3)
    machine.write(x, start)
    machine.run("turn")
    assert machine.compiled.storage.functions == [routine]
    np.testing.assert_allclose(machine.read(x), start, atol=1e-11)  # Two reflections.


def test_random_numbers_are_uniform_and_independent():
    program = Program()
    cells = program.table()
    draws, seed = cells.field(2, kept=True), program.hub.field()
    program.entries["draw"] = [Each({cells: [Random(draws, [seed, cells.position])]})]
    machine, found = Machine(Compiled(program), {cells: 20000}), []
    for value in (0, 1, 0):
        machine.write(seed, value)
        machine.run("draw")
        found.append(machine.read(draws))
    np.testing.assert_array_equal(found[0], found[2])
    rows = np.vstack([found[0], found[1], np.roll(found[0][0], 1)])
    assert stats.kstest(rows[:4].ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(rows) - np.eye(5)).max() < 0.03


def test_an_exception_stops_an_endless_run():
    program = Program()
    count = program.hub.field()
    program.entries["spin"] = [While(count >= 0, [Assign((count, count + 1))])]
    machine = Machine(Compiled(program), {})

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        machine.run("spin", interrupt)
    assert machine.read(count)[0, 0] > 0


def test_object_code_is_cached_and_a_damaged_copy_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLLOWSUIT_CACHE", str(tmp_path))
    monkeypatch.setattr("followsuit.engine.llvm.target.CACHED_SIZE", 0)
    link.cache_clear()
    halving()
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    link.cache_clear()
    halving()
    assert path.read_bytes() == whole
