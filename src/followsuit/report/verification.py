"""A verification as a verdict and tables, which say what is exact and what is estimated."""

import numpy as np

from followsuit.display.table import Cell, Table
from followsuit.games.verifying.verification import Verification
from followsuit.parameters import Array
from followsuit.phrases import count, name_agents
from followsuit.report import learning
from followsuit.report.section import Conclusion, Headline, Part, Section

NEGLIGIBLE = 1e-6
"""An exact gap under this is rounding error."""
GAP = (
    "An agent's Nash gap is the share of its own cost that it could save by changing its input alone, "
    "knowing the whole network, while the others keep their feedback. At a Nash equilibrium all are zero."
)
PAPER = (
    "Theorems and equations are numbered as in H. Zhang, J. Zhang, G.-H. Yang and Y. Luo, “Leader-based "
    "Optimal Coordination Control for the Consensus Problem of Multi-agent Differential Games via Fuzzy "
    "Adaptive Dynamic Programming”, arXiv:1711.11419."
)


def verdict(found: Verification) -> str:
    share = f"Of the starts tried, {found.settled:.1%} settle and {found.diverged:.1%} diverge."
    return " ".join([share, *_against_baseline(found), _gaps(found)])


def _measured(found: Verification) -> list[int]:
    """The agents that have a gap."""
    return (np.flatnonzero(np.isfinite(found.nash_gap)) + 1).tolist()


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share >= 1e-4 else "under 0.01%"


def _against_baseline(found: Verification) -> list[str]:
    if not found.baseline or not np.isfinite(cost := found.cost.sum()):
        return []
    name, other = found.baseline.name, found.baseline.cost.sum()
    if not 0 < other < np.inf:
        return [f"Under {name}, {found.baseline.settled:.1%} of the same starts settle."]
    change = cost / other - 1
    amount = (
        f"{abs(change):.1%} {'above' if change > 0 else 'below'}"
        if abs(change) >= 0.001
        else "within 0.1% of"
    )
    return [f"The summed cost is {amount} that of {name} on the same starts."]


def _gaps(found: Verification) -> str:
    if not (measured := _measured(found)):
        return "No Nash gap could be measured."
    agent, whole = int(np.nanargmax(found.nash_gap)), len(measured) == len(found.cost)
    gap = found.nash_gap[agent]
    if found.exact and whole and gap < NEGLIGIBLE:
        return "The feedback is a Nash equilibrium: no agent can lower its cost by changing its input alone."
    saving = f"{'at least ' * (not found.exact)}{_percent(gap)}" if gap >= 1e-4 else _percent(gap)
    verb = "could" if found.exact or gap >= 1e-4 else "was found to"
    text = f"By changing its input alone, agent {agent + 1} {verb} "
    clear = gap > max(2 * found.gap_error[agent], NEGLIGIBLE if found.exact else 0.01)
    text += f"save {saving} of its cost{', so the feedback is not at a Nash equilibrium' * bool(clear)}."
    if len(measured) > 1:
        text += f" Its gap is the largest of {'any agent' if whole else name_agents(measured)}."
    left = len(found.cost) - len(measured)
    return text if whole else f"{text} The gap was not measured for {count(left, 'other agent')}."


def tables(found: Verification) -> list[Table]:
    return [_costs(found), *_theory(found)]


def findings(found: Verification) -> list[str]:
    return [verdict(found), *found.notes, GAP, PAPER]


def _costs(found: Verification) -> Table:
    costs = {"Cost": found.cost}
    if found.baseline:
        costs[f"Cost under {found.baseline.name}"] = found.baseline.cost
    if found.exact:
        gaps = {"Nash gap (%)": 100 * found.nash_gap}
        caption = "Costs and gaps are exact, from Lyapunov and Riccati equations."
    else:
        gaps = {"Nash gap, at least (%)": 100 * found.nash_gap, "± (%)": 100 * found.gap_error}
        caption = f"Costs are estimates. Gaps are lower bounds on {found.starts} starts, ± a standard error."
    observed = {"Late local error": found.error_bound, "Late tracking error": found.tracking_bound}
    caption += (
        f" The late errors are the largest seen in the last third of {found.horizon:.3g} s. They estimate "
        "the ultimate bounds UUB and CUUB, and guarantee nothing."
    )
    return _table({**costs, **gaps, **observed}, caption)


def _theory(found: Verification) -> list[Table]:
    theory = {"max σ(Rjj⁻¹ Rij)": found.weight_ratio, "min σ(Rii)": found.least_effort}
    caption = "Theorem 2 assumes that the first figure is small and the second large. Both are exact."
    if found.hj_residual is not None and found.learning_rate_limit is not None:
        theory |= {
            "HJ residual (%)": 100 * found.hj_residual,
            "Learning rate below": found.learning_rate_limit,
        }
        caption += (
            " The residual is how far the critic misses the Hamilton-Jacobi equation (22), relative to the"
            " running cost. For an agent that hears others, no critic of its own error makes that zero in"
            " general. The rate is the most that Remark 9 allows for the update law (24). Both are estimates."
        )
    made = [_table(theory, caption)]
    if bounds := found.bounds:
        columns = {"Rate a": bounds.learning_rate, "(31) weights": bounds.weights, "(32) error": bounds.error}
        columns |= {"(33) input": bounds.input, "Actual weight error": bounds.weight_error}
        made.append(
            _table(columns, "Theorem 3's bounds for law (24), with suprema estimated over the starts.")
        )
    return made


def sections(found: Verification) -> list[Section]:
    kind, measured = "exact" if found.exact else "estimate", _measured(found)
    whose = "" if len(measured) in (0, len(found.cost)) else f" of {name_agents(measured)}"
    figures = [
        ("Summed cost", f"{found.cost.sum():.4g}", f"mean over the starts, {kind}"),
        (
            f"{'Nash gap' if len(measured) == 1 else 'Largest Nash gap'}{whose}",
            _percent(np.nanmax(found.nash_gap)) if measured else "-",
            "exact" if found.exact else "lower bound",
        ),
        ("Starts that settle", f"{found.settled:.1%}", "estimate"),
    ]
    if other := found.baseline:
        remark = f"on the same starts, of which {other.settled:.1%} settle"
        figures.insert(1, (f"Summed cost under {other.name}", f"{other.cost.sum():.4g}", remark))
    conclusion = Conclusion(verdict(found), found.settled >= 0.95 and not found.diverged)
    parts: list[Part] = [conclusion, Headline(figures), GAP, *found.notes, _costs(found)]
    return [
        Section("Verification", parts),
        Section("The paper's conditions", [PAPER, *_theory(found)]),
        *([learning.origin(found.policy), learning.critics(found.policy)] if found.policy else []),
    ]


def _table(columns: dict[str, Array], caption: str) -> Table:
    rows: list[list[Cell]] = [
        [agent, *(None if np.isnan(value) else value for value in row)]
        for agent, row in enumerate(np.transpose(list(columns.values())).tolist(), 1)
    ]
    return Table(["Agent", *columns], rows, caption)
