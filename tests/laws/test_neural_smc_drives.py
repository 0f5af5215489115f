"""Nodes of `neural-smc` on arms in MuJoCo, with springs, a delay and a lag that they are not told of."""

import numpy as np
import pytest
from mujoco_trials import Table, Trial, descent, grasp, run

import followsuit as fs
from followsuit.laws.neural_smc import Status


@pytest.mark.parametrize(("drive", "masses", "limit"), [(1.0, 1.0, 1e-4), (0.7, 1.2, 5e-4), (1.3, 0.8, 5e-4)])
def test_it_tracks_quietly(drive, masses, limit):
    found = run(Trial("ur5_robot", drive, masses), 6.0)
    assert found.codes.max() == Status.TRACKING
    assert found.rms_error <= limit
    assert found.shake < 0.02


def test_an_arm_that_meets_a_table_lets_go_and_stops_its_neighbour():
    table = Table(depth=0.1)
    found = run(Trial("ur5_robot", path=descent("ur5_robot"), arms=2), 4.5, table)
    met = np.flatnonzero(table.forces)[0]
    assert table.speeds[met] == pytest.approx(-0.1, abs=0.02)
    assert found.codes[-1].tolist() == [Status.FORCE_TOO_LARGE, Status.NEIGHBOUR_STOPPED]
    assert max(table.forces) < 140 and max(table.forces[met + 1000 :]) < 30


@pytest.mark.parametrize("masses", [0.5, 1.5])
def test_wrong_masses_and_a_payload_are_no_fault(masses):
    assert run(Trial("ur5_robot", masses=masses), 3.0, grasp(2.0, 2.0)).codes.max() == Status.TRACKING


def test_an_arm_that_shakes_beyond_cure_stops_and_comes_to_rest():
    found = run(Trial("ur5_robot", rotors=0.25, delay=0.02), 3.0)
    assert found.codes[1000, 0] == Status.SHAKING
    assert np.abs(found.speeds[-300:]).max() < 0.02


def light_rotors(share, **changes):
    """The bundled arm, with springs, and with rotors that are lighter than its controller believes."""
    scenario = fs.load("seven-joint-arms").set({"simulation.duration": 4.0, "plant.payload": None})
    rotors = scenario.get("plant.drive.rotor_inertia")
    drive = {"plant.drive.rotor_inertia": [share * rotor for rotor in rotors], "plant.drive.stiffness": 2e4}
    return scenario.set({"plant.model": {"drive": {"rotor_inertia": rotors}}, **drive, **changes})


def test_a_run_that_shook_says_so_first_and_tracks_with_lower_gains(tmp_path):
    result = fs.simulate(light_rotors(0.4, actuators={"latency": 0.004}))
    assert "shook" in result.alerts[0] and "plant.drive" in result.alerts[0]
    assert result.signals["gain_share"][..., -1].max() < 1
    assert (result.signals["status"][..., -1] == Status.TRACKING).all()
    assert fs.load_result(result.save(tmp_path / "run.npz")).notes[0] == result.alerts[0]
