"""What the page of a verification concludes, on scalar games with closed forms."""

import numpy as np
from small_scenarios import decay

import followsuit as fs
from followsuit.report import learning, verification


def test_one_agents_gap_is_not_called_the_largest():
    """Under u = -2x the cost of x' = u is 5/4 x², and the best is x², so the gap is 20%."""
    found = fs.verify(decay(), agents=[3])
    text = verification.verdict(found)
    assert "agent 3 could save 20% of its cost" in text and "not measured for 2 other agents" in text
    assert "cost is 25.0% above that of lqr" in text
    assert "largest" not in repr(verification.sections(found)[0].parts[:2]).lower()
    assert "largest of any agent" in verification.verdict(fs.verify(decay()))


def test_an_equilibrium_is_claimed_only_if_every_gap_is_zero():
    optimal = decay().set({"controller.K": [[1.0]]})
    assert "is a Nash equilibrium" in verification.verdict(fs.verify(optimal))
    assert "equilibrium" not in verification.verdict(fs.verify(optimal, agents=[1]))


def test_the_critics_of_a_plant_with_outputs_are_drawn():
    plant = {"kind": "equations", "states": ["p", "v"], "inputs": ["u"], "dynamics": ["v", "u - v"]}
    tables = {"plant": {**plant, "outputs": {"p": "p"}}, "leader": {"trajectory": ["1"]}}
    policy = fs.learn(decay(agents=1).replace(**tables, controller={"kind": "fadp"}))
    (chart,) = (panel() for panel in learning.critics(policy).parts[0].panels)
    assert (chart.x.label, chart.y.label) == ("e_p", "e_v") and np.isfinite(chart.marks[0].values).all()
