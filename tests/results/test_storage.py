import csv
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from small_scenarios import Damper, decay, risky, short_arms

import followsuit as fs
from followsuit.report.html import write_report
from followsuit.results.export import write_columns

STORED = Path(__file__).parents[1] / "stored"


def assert_same(first, second):
    for name in (
        "time",
        "states",
        "inputs",
        "leader",
        "local_errors",
        "tracking_errors",
        "signals",
        "metrics",
    ):
        np.testing.assert_equal(getattr(first, name), getattr(second, name))
    assert (first.state_labels, first.failure, first.notes) == (
        second.state_labels,
        second.failure,
        second.notes,
    )


def test_a_result_reopens_whole_and_runs_again_without_its_files(tmp_path):
    edges = tmp_path / "edges.csv"
    edges.write_text("sender,receiver,weight\n0,1,1\n0,2,2.5\n")
    result = fs.simulate(short_arms().replace(graph=edges))
    path = result.save(tmp_path / "new folder" / "result.npz")
    edges.unlink()
    reopened = fs.load_result(path)
    assert_same(reopened, result)
    assert_same(fs.simulate(reopened.scenario), result)
    with np.load(path) as members:
        np.testing.assert_array_equal(members["states"], result.states)


def test_a_python_law_reopens_without_its_code(tmp_path):
    result = fs.simulate(decay().replace(controller=Damper()))
    reopened = fs.load_result(fs.load_result(result.save(tmp_path / "a.npz")).save(tmp_path / "b.npz"))
    assert_same(reopened, result)
    assert "Damper" in write_report(reopened, tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(fs.ScenarioError, match="Damper"):
        fs.simulate(reopened.scenario)
    assert_same(fs.simulate(reopened.scenario.replace(controller=Damper())), result)


def test_a_failure_is_kept(tmp_path):
    with pytest.raises(fs.DivergenceError) as raised:
        fs.simulate(risky().set({"agents.initial": [[4.0]]}))
    assert_same(fs.load_result(raised.value.result.save(tmp_path / "a.npz")), raised.value.result)


@pytest.fixture
def saved(tmp_path):
    return fs.simulate(decay(record_time=0.5)).save(tmp_path / "result.npz")


def rewrite(path, **changes):
    with np.load(path) as members:
        members = {**members, **changes}
    np.savez(path, **members)


def test_a_newer_version_is_refused_by_name(saved):
    rewrite(
        saved,
        manifest=np.frombuffer(json.dumps({"format": "followsuit result", "version": 4}).encode(), "u1"),
    )
    with pytest.raises(fs.ScenarioError, match=r"result\.npz.*version 4.*Upgrade"):
        fs.load_result(saved)


@pytest.mark.parametrize("states", [np.array([{"a": 1}], dtype=object), np.zeros((2, 2))])
def test_pickled_or_misshapen_arrays_are_refused(saved, states):
    rewrite(saved, states=states)
    with pytest.raises(fs.ScenarioError, match="damaged"):
        fs.load_result(saved)


def paths_in(data, above=()):
    for key, value in data.items() if isinstance(data, dict) else ():
        yield (*above, key)
        yield from paths_in(value, (*above, key))


@pytest.mark.parametrize("member", ["manifest", "scenario"])
def test_an_edited_entry_is_refused_or_still_makes_a_report(saved, member):
    with np.load(saved) as members:
        text = members[member].tobytes()
    for *above, key in paths_in(json.loads(text)):
        for wrong in (None, "text", -1, [[]], {"$array": "time"}):
            data = json.loads(text)
            reduce(getitem, above, data)[key] = wrong
            rewrite(saved, **{member: np.frombuffer(json.dumps(data).encode(), "u1")})
            try:
                page = write_report(fs.load_result(saved), saved.with_name("report.html"))
            except fs.ScenarioError as error:
                assert error.file == str(saved)
            else:
                assert '<div class="charts"' in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted(STORED.glob("with-*.npz")), ids=lambda path: path.stem)
def test_files_of_earlier_versions_open_and_run_alike(path, tmp_path):
    """Each holds its scenario, and that a policy file, an arm's model file or moving offsets."""
    stored = fs.load_result(path)
    assert stored.description.units.position == ("" if "policy" in path.stem else "rad")
    assert_same(fs.load_result(stored.save(tmp_path / "again.npz")), stored)
    again = fs.simulate(stored.scenario)
    if "neural-smc" in stored.description.laws:  # The first release had another law of that name.
        np.testing.assert_allclose(again.outputs, stored.outputs, atol=1e-4)
        assert again.metrics["rms_error"] <= stored.metrics["rms_error"]
    else:
        np.testing.assert_allclose(again.states, stored.states, atol=1e-4)
    np.testing.assert_allclose(again.metrics["cost"], stored.metrics["cost"], rtol=1e-4)


def test_damage_is_refused_or_harmless(saved):
    data, whole, random = saved.read_bytes(), fs.load_result(saved), np.random.default_rng(0)
    for place in random.integers(len(data), size=150):
        saved.write_bytes(data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :])
        try:
            assert_same(fs.load_result(saved), whole)
        except fs.ScenarioError as error:
            assert error.file == str(saved)
    for broken in (b"", data[:-30], b"time,x\n0,1\n"):
        saved.write_bytes(broken)
        with pytest.raises(fs.ScenarioError, match="not a followsuit result"):
            fs.load_result(saved)
    with pytest.raises(fs.ScenarioError, match="No such file"):
        fs.load_result(saved.with_name("missing.npz"))


def test_csv_keeps_every_digit_and_defuses_names(tmp_path):
    plant = {"kind": "linear", "A": [[0, 1], [0, 0]], "B": [[0], [1]], "states": ["=1+1", "time"]}
    scenario = decay().replace(plant=plant, leader={"state": [0, 0]}, controller="lqr")
    result = fs.simulate(scenario)
    with result.save(tmp_path / "a.CSV").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:4] == ["time", "agent", "'=1+1", "time_"]
    np.testing.assert_array_equal(np.array(rows, dtype=float), result.to_pandas().to_numpy())


def test_matlab_gets_the_same_arrays(tmp_path):
    result = fs.simulate(short_arms())
    data = scipy.io.loadmat(result.save(tmp_path / "a.mat"), simplify_cells=True)
    np.testing.assert_array_equal(data["states"], result.states)
    np.testing.assert_array_equal(data["signals"]["weights"], result.signals["weights"])
    assert data["metrics"]["rms_error"] == result.metrics["rms_error"]
    assert list(data["state_labels"]) == result.state_labels and "two-link" in data["scenario"]


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(fs.ScenarioError, match=r"\.npz"):
        fs.simulate(decay()).save(tmp_path / "result.xlsx")
    assert not list(tmp_path.iterdir())


def test_csv_numbers_of_any_size_read_back_exactly(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**64, 3000, dtype=np.uint64).view(float)
    values[:6] = np.nan, np.inf, -np.inf, -0.0, 5e-324, 1e16
    write_columns({"row": np.arange(len(values)), "value": values}, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        _, *rows = csv.reader(file)
    assert rows[:4] == [["0", "nan"], ["1", "inf"], ["2", "-inf"], ["3", "-0.0"]]
    np.testing.assert_array_equal([float(value) for _, value in rows], values)
