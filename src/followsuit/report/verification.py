"""A verification as tables and sentences, which say what is exact and what is estimated."""

import numpy as np

from followsuit.display.table import Cell, Table
from followsuit.games.verifying.verification import Verification
from followsuit.parameters import Array
from followsuit.report import learning
from followsuit.report.section import Alert, Headline, Part, Section


def tables(found: Verification) -> list[Table]:
    if found.exact:
        gaps = {"Nash gap (%)": 100 * found.nash_gap}
        caption = "Costs and gaps are exact, from Lyapunov and Riccati equations."
    else:
        gaps = {"Nash gap, at least (%)": 100 * found.nash_gap, "± (%)": 100 * found.gap_error}
        caption = f"Costs are estimates. Gaps are lower bounds on {found.starts} starts, ± a standard error."
    observed = {"UUB |e|": found.error_bound, "CUUB |x - x0|": found.tracking_bound}
    caption += f" UUB and CUUB are only the largest errors seen in the last third of {found.horizon:.3g} s."
    made = [_table({"Cost": found.cost, **gaps, **observed}, caption)]

    theory = {"max σ(Rjj⁻¹ Rij)": found.weight_ratio, "min σ(Rii)": found.least_effort}
    caption = "Theorem 2 wants the first figure small and the second large. Both are exact."
    if found.hj_residual is not None and found.learning_rate_limit is not None:
        theory |= {
            "HJ residual (%)": 100 * found.hj_residual,
            "Learning rate below": found.learning_rate_limit,
        }
        caption += (
            " The residual of (22), relative to the running cost, and Remark 9's range for the rate of"
            " law (24) are estimates over the box. The range is never wider than (0, 2)."
            " In general no V(e) makes the residual zero for an agent that hears others."
        )
    made.append(_table(theory, caption))
    if bounds := found.bounds:
        columns = {"Rate a": bounds.learning_rate, "(31) weights": bounds.weights, "(32) error": bounds.error}
        columns |= {"(33) input": bounds.input, "Actual weight error": bounds.weight_error}
        made.append(_table(columns, "Theorem 3's bounds for law (24), with suprema estimated over the box."))
    return made


def findings(found: Verification) -> list[str]:
    share = f"Of the starts tried, {found.settled:.1%} settle and {found.diverged:.1%} diverge."
    return [share, *found.notes]


def sections(found: Verification) -> list[Section]:
    kind, gaps = "exact" if found.exact else "estimate", found.nash_gap[np.isfinite(found.nash_gap)]
    figures = [
        ("Summed cost", f"{found.cost.sum():.4g}", kind),
        (
            "Largest Nash gap",
            f"{gaps.max():.1%}" if len(gaps) else "none",
            "exact" if found.exact else "lower bound",
        ),
        ("Starts that settle", f"{found.settled:.1%}", "estimate"),
    ]
    alerts = [Alert(findings(found)[0])] if found.settled < 0.95 else []
    parts: list[Part] = [*alerts, Headline(figures), *found.notes, *tables(found)]
    return [Section("Verification", parts), *(learning.sections(found.policy) if found.policy else [])]


def _table(columns: dict[str, Array], caption: str) -> Table:
    rows: list[list[Cell]] = [
        [agent, *(None if np.isnan(value) else value for value in row)]
        for agent, row in enumerate(np.transpose(list(columns.values())).tolist(), 1)
    ]
    return Table(["Agent", *columns], rows, caption)
