"""Tests a stated or fitted logging policy against the arms that were shown."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from replay.arrays import Floats, Integers
from replay.checks import Check
from replay.errors import InputError, listing
from replay.log import times
from replay.log.audit.bins import column_bins, number_bins
from replay.log.batch import Batch
from replay.log.encoder import Encoder
from replay.log.user_totals import design_effect_of

ERROR_RATE = 1e-6  # of each test, on a log that is as stated
TOLERANCE = 0.02  # the typical relative gap between rows shown and expected
FITTED_TOLERANCE = 0.1
_CUTS = np.arange(1, 6) / 6
_MOST_CELLS = 4_000_000  # rows times slots
_GIVE_LOGGED = "Give the column of logged probabilities"


@dataclass(frozen=True)
class _Gap:
    """How far the counts are from those expected, beyond chance."""

    size: float
    arm: int  # the one that is furthest off
    shown: float
    expected: float


def stated_checks(
    encoder: Encoder, batches: Callable[[], Iterable[Batch]], sample: Batch, leaks: Container[str]
) -> list[Check]:
    """For 'uniform', 'by-arm' and columns that amount to them. A contradiction is an InputError."""
    word, arms = encoder.settings.propensity, encoder.encoding.arms
    findings = []
    if word == "uniform":
        counts = sum(_counts(encoder, batch, np.zeros(len(batch), np.intp)) for batch in batches())
        if gap := _gap(np.asarray(counts), design_effect_of(batches(), len(arms))):
            what = (
                f"arm '{arms[gap.arm]}' has {gap.shown:,.0f} rows, where {gap.expected:,.0f} "
                "are expected"
            )
            split = (
                "" if encoder.slots else " 'by-arm' for a fixed split, the candidates if they vary,"
            )
            advice = f"{_GIVE_LOGGED},{split} or 'estimate' to fit them from the context."
            findings.append((gap.size, what, advice))
    # What gives the outcome away follows from the arm, and is bound to depend on it.
    if sizes := {c: gap.size for c, gap in _dependences(encoder, sample) if c not in leaks}:
        columns = sorted(sizes, key=lambda column: -sizes[column])
        what = f"the arm shown depends on {listing(columns, 5)}"
        # This comes first, as 'estimate' would take a column recorded late for the logger's own.
        findings.insert(0, (sizes[columns[0]], what, _advice(encoder, columns)))
    for size, what, advice in findings:
        if size > TOLERANCE:
            fault = "it is the same throughout for each arm, but " * bool(
                encoder.settings.propensity_column
            )
            if not encoder.settings.user_column:
                advice += " If arms were drawn once per user or site, name that column as `user`."
            raise InputError(f"The log contradicts propensity '{word}': {fault}{what}. {advice}")
    if findings:
        size, what, _ = max(findings)
        message = f"The log is not quite '{word}': {what}. Scores may be off by about {size:.1%}."
        return [Check("logging policy", "warn", message, value=size)]
    return [Check("logging policy", "pass", f"The arms shown agree with propensity '{word}'.")]


def _advice(encoder: Encoder, columns: list[str]) -> str:
    if set(columns) <= {encoder.settings.time, encoder.settings.position}:
        return f"{_GIVE_LOGGED}, or 'estimate' to fit them, with that column in the context."
    return (
        f"Most likely {'that' if len(columns) == 1 else 'such a'} column was recorded after the "
        "arm was chosen, so that no policy could know it: take it out of the context. If the "
        f"logging policy did use it, {_GIVE_LOGGED.lower()}."
    )


def fitted_checks(encoder: Encoder, sample: Batch) -> list[Check]:
    message = (
        "The propensities were estimated from the context, not logged. Every score assumes that "
        "the logging policy used nothing else, and no interval allows for error in that estimate."
    )
    checks = [Check("estimated propensities", "warn", message)]
    if misses := [(gap.size, column) for column, gap in _dependences(encoder, sample)]:
        size, column = max(misses)
        message = (
            f"The estimated propensities miss how the arm depends on '{column}', by about "
            f"{size:.0%}. Add what the logging policy used to the context, or log the "
            "propensities."
        )
        grave = size > FITTED_TOLERANCE
        checks.append(Check("logging policy", "fail" if grave else "warn", message, value=size))
    return [*checks, _overlap(encoder, sample.take(_affordable(encoder, sample)))]


def _overlap(encoder: Encoder, sample: Batch) -> Check:
    """An arm that the context nearly rules out was not tried there, whatever its fitted chance."""
    assert encoder.logging
    offered = sample.offered(len(encoder.encoding.arms))
    chance, arm = encoder.logging.probabilities(sample)[offered >= 0], offered[offered >= 0]
    usual = np.bincount(arm, chance)[arm] / np.bincount(arm)[arm]
    share = float(np.mean(chance < 0.02 * usual))
    message = (
        f"In {share:.1%} of the cases where an arm was eligible, the context all but ruled it out "
        "(under a fiftieth of its usual chance)."
    )
    if share <= 0.01:
        return Check("estimated overlap", "pass", message, value=share)
    message += " The log cannot say how it would have done there."
    return Check("estimated overlap", "fail" if share > 0.05 else "warn", message, value=share)


def _affordable(encoder: Encoder, sample: Batch) -> Integers:
    fitted = encoder.settings.propensity == "estimate"
    slots = len(encoder.encoding.arms) if fitted else max(1, encoder.slots)
    return np.random.default_rng(1).permutation(len(sample))[: _MOST_CELLS // slots]


def _dependences(encoder: Encoder, sample: Batch) -> Iterator[tuple[str, _Gap]]:
    assert encoder.logging
    sample = sample.take(np.sort(_affordable(encoder, sample)))
    assert sample.table is not None
    binnings = [
        (code.column, bins)
        for code in encoder.encoding.context
        for bins in column_bins(code, sample.table[code.column], _CUTS)
    ]
    if time := encoder.settings.time:
        seconds = times.seconds(sample.table[time], encoder.day_first)
        binnings.append((time, number_bins(seconds, np.arange(1, 12) / 12)))
    chances = encoder.logging.probabilities(sample)
    stated = replace(sample, propensity=encoder.logging.propensity(sample))
    effect = design_effect_of([stated], len(encoder.encoding.arms))
    for column, bins in binnings:
        counts = _counts(encoder, sample, bins, chances)
        # An arm that is too common everywhere is no fault of one column.
        shown, expected = counts[:, 0].sum(axis=1)
        counts[1] *= shown / expected.clip(1e-300)
        if gap := _gap(counts, effect):
            yield column, gap


def _counts(
    encoder: Encoder, batch: Batch, bins: Integers, chances: Floats | None = None
) -> Floats:
    """[shown, expected] by [weight, squared weight] by bin by arm."""
    assert encoder.logging
    chances = encoder.logging.probabilities(batch) if chances is None else chances
    arms = len(encoder.encoding.arms)
    counts = np.zeros((2, 2, bins.max() + 1, arms))
    size = counts[0, 0].size
    for power, weight in enumerate((batch.weight, batch.weight**2)):
        counts[0, power].flat = np.bincount(bins * arms + batch.arm, weight, size)
        if len(chances) < len(batch):
            counts[1, power] = np.outer(np.bincount(bins, weight), chances)
        else:
            cells = bins[:, None] * arms + batch.offered(arms).clip(0)
            amounts = chances * weight[:, None]
            counts[1, power].flat = np.bincount(cells.ravel(), amounts.ravel(), size)
    return counts


def _gap(counts: Floats, design_effect: float) -> _Gap | None:
    """A chi-squared test, on the safe side, that pools arms until cells expect about 20 rows."""
    _, _, bins, arms = counts.shape
    counts = counts * np.array([1, design_effect])[:, None, None]
    rows = counts[1, 0].sum() ** 2 / counts[1, 1].sum()
    groups = int(np.clip(rows / bins / 20, min(2, arms), arms))
    pooled = np.add.reduceat(counts, np.arange(groups) * arms // groups, axis=3)
    shown, expected, variance = pooled[0, 0], pooled[1, 0], pooled[:, 1].max(axis=0)
    used = variance > 0
    terms = (shown - expected)[used] ** 2 / variance[used]
    # Cells that expect next to nothing add next to nothing, unless they hold rows.
    freedom = np.minimum(1, pooled[1, 1] / (counts[1, 1].sum() / counts[1, 0].sum()) ** 2).sum()
    if chdtrc(max(1, freedom), terms.sum()) > ERROR_RATE:
        return None
    size = np.sqrt((terms.sum() - freedom) / rows)
    # One arm far off matters to the policy that picks it, however many others are right.
    clear = terms > 30
    worst = (np.abs(shown - expected) / np.maximum(shown, expected).clip(1e-300))[used][clear]
    by_arm = counts[:, 0].sum(axis=1)
    arm = int(np.abs(by_arm[0] - by_arm[1]).argmax())
    return _Gap(float(max(size, worst.max(initial=0) / 2)), arm, *by_arm[:, arm])
