"""What the page of a verification concludes, on scalar games with closed forms."""

from small_scenarios import decay

import followsuit as fs
from followsuit.report import verification


def test_one_agents_gap_is_not_called_the_largest():
    """Under u = -2x the cost of x' = u is 5/4 x², and the best is x², so the gap is 20%."""
    found = fs.verify(decay(), agents=[3])
    text = verification.verdict(found)
    assert "agent 3 could save 20% of its cost" in text and "not measured for 2 other agents" in text
    assert "largest" not in repr(verification.sections(found)[0].parts[:2]).lower()
    assert "largest of any agent" in verification.verdict(fs.verify(decay()))


def test_an_equilibrium_is_claimed_only_if_every_gap_is_zero():
    optimal = decay().set({"controller.K": [[1.0]]})
    assert "is a Nash equilibrium" in verification.verdict(fs.verify(optimal))
    assert "equilibrium" not in verification.verdict(fs.verify(optimal, agents=[1]))
