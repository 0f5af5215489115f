"""The estimator, fed sample by sample."""

import numpy as np
import pytest
from arm_logs import arm_scenario, encoded, two_link_log, two_link_torque, waves, worst_error

import followsuit as fs


def feed(estimator, time, angles, torques):
    for sample in zip(time, angles.T, torques.T, strict=True):
        estimator.add(*sample)
    return estimator.model()


def test_it_starts_from_the_nominal_model_and_agrees_with_the_batch_fit():
    scenario, steps = arm_scenario(), np.random.default_rng(0).uniform(0.001, 0.005, 5000)
    steps[2000] = 1e6
    time, angles, torques = two_link_log(np.cumsum(steps))
    estimator = fs.estimator(scenario)
    first = estimator.model()
    assert first.unrevealed == list(first.parameters)
    assert all(e.value == pytest.approx(e.nominal) for e in first.parameters.values())

    assert worst_error(feed(fs.estimator(scenario), time, encoded(angles), torques)) < 0.05
    online, batch = feed(estimator, time, angles, torques), fs.identify(scenario, (time, angles, torques))
    assert worst_error(online) < 0.01 and not online.unrevealed
    for name, estimate in online.parameters.items():
        assert estimate.value == pytest.approx(batch.parameters[name].value, abs=1e-3)


def test_a_short_memory_follows_a_payload():
    time = np.arange(0, 40, 0.005)
    motion = waves(time)
    torques = np.where(time < 10, two_link_torque(*motion), two_link_torque(*motion, masses=(1.4, 1.7)))
    short, endless = (
        feed(fs.estimator(arm_scenario(), memory=m), time, motion[0], torques) for m in (3, None)
    )
    assert short.parameters["elbow mx"].value == pytest.approx(1.7 * 0.8, rel=0.01)
    assert endless.parameters["elbow mx"].value != pytest.approx(1.7 * 0.8, rel=0.05)


def test_it_can_learn_a_network():
    time = np.arange(0, 20, 0.005)
    motion = waves(time, size=2.0)
    torques = two_link_torque(*motion) + 0.5 * motion[1] * np.abs(motion[1])
    models = (
        feed(fs.estimator(arm_scenario(), network=on), time, motion[0], torques) for on in (True, False)
    )
    with_network, without = (np.std(model.torque(*motion) - torques) for model in models)
    assert with_network < without / 3


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        ((0.0, [0, 0], [0, 0]), "does not come after"),
        ((1, [0], [0, 0, 0]), "2 finite"),
        ((1, [0, np.nan], [0, 0]), "2 finite"),
    ],
)
def test_a_bad_sample_is_refused_and_does_no_harm(sample, words):
    estimator = fs.estimator(arm_scenario())
    estimator.add(0.0, [0, 0], [0, 0])
    with pytest.raises(fs.ScenarioError, match=words):
        estimator.add(*sample)
    assert worst_error(feed(estimator, *two_link_log(np.arange(0.5, 10, 0.01)))) < 0.01
