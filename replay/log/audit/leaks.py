"""Finds context that gives the outcome away, and so was not known when the arm was chosen."""

from itertools import repeat

import numpy as np
from scipy.special import xlogy

from replay.arrays import Floats, Integers
from replay.checks import Check
from replay.log.audit.bins import column_bins
from replay.log.batch import Batch
from replay.log.encoder import Encoder

# Of the entropy of an outcome. A segment that clicks at 90% against the others' 10% explains 53%.
MOST_EXPLAINED = 0.6
LEAST_ROWS = 40  # before a pattern counts as a rule
_FEW_USERS = 10
_TAIL = 0.5 ** np.arange(5, 14)  # a rare outcome can only show in a narrow bin
_CUTS = np.concatenate([_TAIL[::-1], np.arange(1, 16) / 16, 1 - _TAIL])


def leak_checks(encoder: Encoder, sample: Batch) -> dict[str, Check]:
    """The finding about each suspect column."""
    assert sample.table is not None
    names, settings, checks = encoder.outcomes.names, encoder.settings, {}
    for code in encoder.encoding.context:
        column = code.column
        if column == settings.position:
            continue
        binnings = column_bins(code, sample.table[column], _CUTS)
        binnings = [bins for bins in binnings if not _marks_a_few_users(bins, sample)]
        tables = [_tabulated(bins, sample.outcome, len(names)) for bins in binnings]
        pairs = [
            pair for table in tables for pair in zip(names, table.T, repeat(table.sum(axis=1)))
        ]
        proofs = (_gives_away(*pair) for pair in reversed(pairs))
        in_outcome = column in (*settings.outcome_columns, settings.reward)
        if proof := "it is part of the outcome" if in_outcome else next(filter(None, proofs), None):
            message = (
                f"The context column '{column}' gives the outcome away: {proof}. A policy "
                "cannot know that when it chooses, so take the column out of the context."
            )
            checks[column] = Check("leak", "fail", message)
        elif ruled_out := [name for name, hits, rows in pairs if _rules_out(hits, rows)]:
            message = (
                f"The outcome '{ruled_out[0]}' never comes with the usual value of the context "
                f"column '{column}'. If that is recorded after the arm is shown, take it out."
            )
            checks[column] = Check("leak", "warn", message)
    return checks


def _marks_a_few_users(bins: Integers, sample: Batch) -> bool:
    """What a few users always do, as bots may, makes no rule."""
    if not sample.has_users:
        return False
    unusual = len(np.unique(sample.unit[bins != np.bincount(bins).argmax()]))
    return unusual < _FEW_USERS and 2 * unusual < len(np.unique(sample.unit))


def _tabulated(bins: Integers, outcome: Integers, outcomes: int) -> Integers:
    cells = (bins.max() + 1) * outcomes
    table = np.bincount(bins * outcomes + outcome, minlength=cells).reshape(-1, outcomes)
    return table[table.any(axis=1)]


def _gives_away(name: str, hits: Integers, rows: Integers) -> str | None:
    before = _entropy(hits.sum(), rows.sum())
    # Twice the gain is chi-squared for a column that says nothing.
    gain, chance = before - _entropy(hits, rows).sum(), (len(rows) - 1) / 2
    if gain > 20 + 3 * chance and (gain - chance) / before > MOST_EXPLAINED:
        return f"alone it removes {gain / before:.0%} of the uncertainty about '{name}'"
    # An amount such as spend is at its usual value, 0, unless the user has reacted.
    usual = rows.argmax()
    others, their_hits = rows.sum() - rows[usual], hits.sum() - hits[usual]
    if others >= LEAST_ROWS and their_hits >= 0.99 * others and hits[usual] < rows[usual] / 2:
        return f"away from its usual value, {their_hits:,} of {others:,} rows end in '{name}'"
    return None


def _rules_out(hits: Integers, rows: Integers) -> bool:
    usual = rows.argmax()
    return not hits[usual] and hits.sum() >= LEAST_ROWS and rows[usual] > 2 / 3 * rows.sum()


def _entropy(hits: Integers, rows: Integers) -> Floats:
    return xlogy(rows, rows) - xlogy(hits, hits) - xlogy(rows - hits, rows - hits)
