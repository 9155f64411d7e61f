"""A fit's weights and standard errors, in the user's own columns and units."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl
from scipy.linalg import block_diag

from replay.arrays import Floats
from replay.log.encoding import Encoding, Feature
from replay.log.problem import Problem
from replay.model.design import Design
from replay.model.posterior import Posterior

ARM_EFFECT = "arm effect"


def coefficient_table(
    problem: Problem,
    encoding: Encoding,
    design: Design,
    best: Posterior,
    others: Iterable[Posterior],
) -> pl.DataFrame:
    """Per arm, each arm's whole weights. Shared, the common weights and then each arm's effect.

    `others` are posteriors under other plausible shrinkages. Errors are averaged over them, as an
    amount learned to be 0 would otherwise claim that all arms are surely alike.
    """
    context, of_arms = encoding.features, encoding.arm_feature_columns
    forms = _decoding(context)[np.ix_(design.z_column, design.z_column)]
    forms *= _decoding(of_arms)[np.ix_(design.arm_column, design.arm_column)]
    if design.components:
        forms = _decoding(context) @ block_diag(1, design.components.axes)
    listed, (first, end) = _decoding(encoding.candidate_features), forms.shape
    forms = block_diag(forms, listed[1:, 1:])
    forms[0, end:] = listed[0, 1:]
    names, own = design.names(encoding), forms[:, : design.own]
    parts: list[tuple[Sequence[str | None], list[str], Floats | None, Floats]]
    if problem.features.shared:
        effects = problem.arms, [ARM_EFFECT], own[:1], np.zeros_like(forms[:1])
        parts = [([None], names, None, forms), *[effects] * design.own]
    else:
        parts = [(problem.arms, names[:first], own[:first], forms[:first])]
        parts += [([None], names[first:], None, forms[first:])] * (len(names) > first)

    def moments(posterior: Posterior) -> Iterator[tuple[Floats, Floats]]:
        return (posterior.moments_of(common, own) for _, _, own, common in parts)

    values = [value for value, _ in moments(best)]
    squares, count = [np.zeros_like(value) for value in values], 0
    for posterior in others:
        count += 1
        for total, value, (mean, variance) in zip(squares, values, moments(posterior), strict=True):
            total += variance + (mean - value) ** 2

    tables = []
    for (arms, features, _, _), value, total in zip(parts, values, squares, strict=True):
        arm, outcome, feature = np.indices(value.shape).reshape(3, -1)
        columns = {
            "arm": pl.Series(arms, dtype=pl.String).gather(arm),
            "outcome": pl.Series(problem.outcomes[1:]).gather(outcome),
            "feature": pl.Series(features).gather(feature),
            "coefficient": value.ravel(),
            "stderr": np.sqrt(total.ravel().clip(0) / count),
        }
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables)


def _decoding(features: Sequence[Feature]) -> Floats:
    """Takes weights on [1, encoded columns] to weights on [1, the user's values]."""
    centre, scale = np.array([(0.0, 1.0), *((each.centre, each.scale) for each in features)]).T
    matrix = np.diag(1 / scale)
    matrix[0] -= centre / scale
    return matrix
