"""How scores move with one outcome's revenue, the policies being held as they ran."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from replay.inference.estimate import Estimate
from replay.log.problem import Problem


def sensitivity_table(problem: Problem, estimates: Sequence[Estimate]) -> pl.DataFrame | None:
    """Scores are linear in each revenue, so three points draw the line."""
    if not problem.has_outcomes or len(problem.outcomes) < 3:
        return None
    reach = float(np.abs(problem.revenue).max()) or 1.0
    rows = [
        (label, revenue + change, each.policy, each.value + change * each.outcome_shares[outcome])
        for outcome, (label, revenue) in enumerate(
            zip(problem.outcomes, problem.revenue, strict=True)
        )
        for each in estimates
        if outcome and each.value is not None and each.outcome_shares is not None
        for change in (-reach, 0.0, reach)
    ]
    schema = ["outcome", "revenue", "policy", "value"]
    return pl.DataFrame(rows, schema, orient="row") if rows else None
