"""Real processes on loopback. They run in lock-step wherever the outcome is checked."""

import json
import signal
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from node_loops import Loop, arms, oscillators
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app

RING = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 1]]
QUICK = {"links": {"rate": 50.0}, "simulation": {"duration": 6.0, "sample_time": 0.002}}


def five(edges=RING, **changes):
    offsets = [[0.1 * k, -0.05 * k] for k in range(5)]
    return arms(edges, agents={"initial": [[0.2, 1.2]] * 5, "offsets": offsets}, **QUICK | changes)


def words(scenario, folder, *options):
    return ["live", str(scenario.save(folder / "arms.toml")), "--out", str(folder), *options]


def live(scenario, folder, *options):
    before = set(psutil.Process().children())
    done = CliRunner().invoke(
        build_app(), words(scenario, folder, "--json", *options), catch_exceptions=False
    )
    assert set(psutil.Process().children()) <= before
    data = json.loads(done.stdout)
    result = fs.load_result(folder / "result.npz") if "files" in data else None
    return SimpleNamespace(code=done.exit_code, data=data, result=result)


def errors(result, start, end):
    return np.abs(result.tracking_errors[..., (start <= result.time) & (result.time < end)]).max(axis=(1, 2))


def test_five_reach_formation_and_hold_when_the_leader_is_killed(tmp_path):
    run = live(five(), tmp_path, "--lockstep", "--kill", "0@3.5")
    assert run.code == 0 and (tmp_path / "report.html").exists()
    assert errors(run.result, 3, 3.5).max() < 2e-3
    assert [node["status"] for node in run.data["nodes"]] == ["stopped"] * 6
    assert np.abs(run.result.states[:, 2:, -100:]).max() < 5e-3
    assert run.result.metrics["missed_deadlines"] == 0

    # Every tick is stored here, so the metrics can be worked out again.
    window = run.result.time >= 4 - 1e-9
    rms = np.sqrt(np.mean(run.result.tracking_errors[..., window] ** 2))
    assert run.result.metrics["rms_error"] == pytest.approx(rms, rel=1e-9)
    assert run.result.metrics["peak_input"] == np.abs(run.result.inputs).max()
    assert run.result.signals["weights"][..., -1].any(axis=1).all()


def test_a_killed_arm_stops_those_that_hear_of_it(tmp_path):
    edges = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [2, 4]]
    run = live(five(edges, simulation__duration=4.0), tmp_path, "--lockstep", "--kill", "3@3", "--no-report")
    reasons = [node["reason"] for node in run.data["nodes"][1:]]
    assert reasons[:2] == [None, None]
    assert reasons[2:] == [
        "its process was not running",
        "a neighbour fell silent",
        "a neighbour had stopped",
    ]


def test_under_continue_the_others_carry_on_and_it_rejoins(tmp_path):
    scenario = five([*RING, [2, 4]], controller__on_fault="continue")
    run = live(scenario, tmp_path, "--lockstep", "--kill", "3@2.5", "--restart", "1", "--no-report")
    meanwhile = errors(run.result, 3, 3.5)
    assert np.delete(meanwhile, 2).max() < 2e-3 < 0.1 < meanwhile[2]
    changes = [status for _, status in run.data["nodes"][3]["changes"]]
    assert changes == ["tracking", "stopped", "starting", "tracking"]
    assert errors(run.result, 5.7, 6).max() < 3e-3


def test_by_the_clock_every_tick_is_run_and_late_ones_are_counted(tmp_path):
    """No machine does a tick in a microsecond."""
    scenario = oscillators("lqr", graph=[[0, 1]], agents={"spread": 0.1})
    run = live(scenario, tmp_path, "--speed", "1000", "--no-report")
    assert run.code == 0 and run.result.time[-1] == 2.0
    assert run.result.metrics["missed_deadlines"] > 1000


def test_a_plant_that_blows_up_ends_the_run(tmp_path):
    plant = {"kind": "equations", "states": ["x"], "inputs": ["u"], "dynamics": ["x^2 + u"]}
    scenario = fs.Scenario(graph=[[0, 1]], plant=plant, leader={"state": [0.0]}, agents={"initial": [[4.0]]})
    run = live(scenario, tmp_path, "--lockstep", "--no-report")
    assert run.code == 1 and run.result.failure.time == pytest.approx(0.25, abs=2e-3)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_live(tmp_path, ending):
    scenario = arms(
        [[0, 1]], agents={"initial": [[0.0, 1.3]]}, links={"rate": 100.0}, simulation__duration=900.0
    )
    command = [
        sys.executable,
        "-u",
        "-m",
        "followsuit",
        *words(scenario, tmp_path, "--lockstep", "--no-report"),
    ]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore Ctrl-C.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as parent:
        try:
            next(line for line in parent.stdout if "node 1 is tracking" in line)
            children = psutil.Process(parent.pid).children()
            parent.send_signal(ending)
            parent.communicate(timeout=60)
        finally:
            parent.kill()
    assert len(children) == 2
    if ending == signal.SIGINT:
        assert parent.returncode == 130 and not any(child.is_running() for child in children)
        assert fs.load_result(tmp_path / "result.npz").time[-1] > 0
    else:
        _, left = psutil.wait_procs(children, timeout=10)
        assert all(child.status() == psutil.STATUS_ZOMBIE for child in left)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--kill", "9@1"], "There is no agent 9"),
        (["--kill", "2"], "like 3@2.5"),
        (["--kill", "2@999"], "The run ends at"),
        (["--speed", "0"], "--speed"),
        (["--set", "simulation.duration=1e6"], "keeps every tick"),
    ],
)
def test_bad_options_are_refused_before_any_process_starts(tmp_path, options, message):
    run = live(arms(), tmp_path, *options)
    assert run.code == 2 and message in run.data["error"]["message"]


def test_lock_step_is_exactly_a_plain_loop(tmp_path):
    scenario = arms([[0, 1], [1, 2], [2, 1]], agents__initial=[[0.1, 1.2]] * 2, simulation__duration=0.2)
    run = live(scenario, tmp_path, "--lockstep", "--no-report")
    _, states, torques = Loop(scenario).run(0.201)
    np.testing.assert_array_equal(run.result.states, states)
    np.testing.assert_array_equal(run.result.inputs, torques)
