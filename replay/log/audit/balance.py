"""Weighted by 1 / propensity, each arm must see the contexts that it was offered in.

Only an excess is tested. A shortfall may be a few heavy rows that happened not to be logged, and a
real one leaves an excess somewhere else.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from replay.arrays import Floats, Integers
from replay.checks import Check
from replay.compiled import plain_entry
from replay.errors import listing
from replay.log.audit.bins import edges_below
from replay.log.batch import Batch
from replay.log.encoder import Encoder
from replay.log.splitting import GROUPS, by_group, lottery
from replay.log.user_totals import design_effect_of, offered_in

FALSE_ALARMS = 2e-3  # the chance that a sound log fails, over all its columns and arms
TOLERANCE = 0.02  # a smaller excess only warns, unless paying rows are so rare as to hide in it
_CUTS = np.array([1, 4, 16, 32, 48, 64, 80, 96, 112, 124, 127]) / 128
_ARM_BUCKETS = 64
_MOST_CELLS = 50_000_000  # rows times features times candidates
_SHOWN, _OFFERED, _VARIANCE = range(3)


@dataclass(frozen=True)
class _Excess:
    """Of one bucket of arms, in the rows where one feature lies in (low, high]."""

    feature: int
    bucket: int
    low: float
    high: float
    expected: float  # the arms' weight per offer
    ratio: float
    score: float


def balance_checks(
    encoder: Encoder, batches: Callable[[], Iterable[Batch]], sample: Batch, leaks: Container[str]
) -> list[Check]:
    encoding = encoder.encoding
    columns = [feature.column for feature in encoding.features]
    tested = [j for j, c in enumerate(columns) if c not in leaks and c != encoding.position]
    if not tested:
        return []
    step = -(-encoder.rows * len(tested) * max(encoder.slots, 1) // _MOST_CELLS)

    def some() -> Iterable[Batch]:
        if step == 1:
            return batches()
        return (batch.take(lottery(batch.row, 0) * step < 1) for batch in batches())

    found: dict[str, _Excess] = {}
    for excess in _excesses(some, sample, np.array(tested), len(encoding.arms)):
        found.setdefault(columns[excess.feature], excess)
    if not found:
        message = "Weighted by 1 / propensity, every arm sees the same contexts."
        return [Check("balance", "pass", message)]

    (column, worst), *others = found.items()
    arm = f"arm '{encoding.arms[worst.bucket]}' has"
    arm = arm if len(encoding.arms) <= _ARM_BUCKETS else "some arms have"
    message = (
        f"The context column '{column}' depends on the arm shown: weighted by 1 / propensity, "
        f"{arm} {worst.ratio - 1:.1%} too many rows at some of its values. "
    )
    late = "recorded after the arm was chosen, so that no policy could know it"
    wrong = "not those that the logging policy used"
    if others and len(found) > len({columns[j] for j in tested}) / 2:
        message += (
            f"So do {listing((name for name, _ in others), 3)}. Most likely the propensities are "
            f"{wrong}. Otherwise these columns were {late}."
        )
    else:
        message += (
            f"Most likely it was {late}: take it out of the context. If it was known before, the "
            f"propensities are {wrong}."
        )
    size = max(excess.ratio for excess in found.values()) - 1
    grave = size > min(TOLERANCE, np.average(sample.reward != 0, weights=sample.weight) / 2)
    return [Check("balance", "fail" if grave else "warn", message, value=size)]


def _excesses(
    batches: Callable[[], Iterable[Batch]], sample: Batch, features: Integers, arms: int
) -> Iterator[_Excess]:
    """Each feature's clearest excess, if it is beyond doubt. The clearest of all comes first."""
    buckets = min(arms, _ARM_BUCKETS)
    ordered = np.sort(sample.context.T[features])  # several times quicker than np.quantile
    edges = ordered.take((_CUTS * (len(sample) - 1)).astype(np.intp), axis=1)
    sums = np.zeros((len(features), len(_CUTS) + 2, buckets + 1, 3))
    for batch in batches():
        bins = 1 + edges_below(batch.context.T[features], edges)
        _tabulate(sums, bins, batch.candidates, batch.arm, batch.propensity, batch.weight)
    sums = sums[:, :, :-1] + sums[:, :, -1:] * np.bincount(np.arange(arms) % buckets)[:, None]

    # Every run of neighbouring bins is tested, which finds a shift as well as a bump.
    starts, stops = np.triu_indices(sums.shape[1], 1)
    running, effect = sums.cumsum(axis=1), design_effect_of(batches(), arms)
    runs = sum(bins * (bins + 1) // 2 for bins in sums.any(axis=(2, 3)).sum(axis=1))
    least = -ndtri(FALSE_ALARMS / (runs * buckets))
    ends = np.pad(edges, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    suspects = []
    for feature, end, totals in zip(features, ends, running, strict=True):
        # An arm that is too heavy everywhere is no fault of one column.
        expected = np.maximum(totals[-1, :, _SHOWN] / totals[-1, :, _OFFERED].clip(1e-300), 1)
        shown, offered, variance = (totals[stops] - totals[starts]).transpose(2, 0, 1)
        due = expected * offered
        scores = (shown - due) / np.sqrt(effect * variance.clip(0) + sample.weight.min() ** 2)
        run, bucket = at = np.unravel_index(scores.argmax(), scores.shape)
        if scores[at] > least:
            low, high, ratio = end[starts[run]], end[stops[run]], shown[at] / due[at]
            suspects.append(
                _Excess(feature, int(bucket), low, high, expected[bucket], ratio, scores[at])
            )
    for excess in sorted(suspects, key=lambda each: -each.score):
        if _score_by_unit(batches(), excess, arms) > least:
            yield excess


def _score_by_unit(batches: Iterable[Batch], excess: _Excess, arms: int) -> float:
    """The excess over its own scatter, which a few large users or sampling weights may rule."""
    sums, buckets = np.zeros(GROUPS), min(arms, _ARM_BUCKETS)
    for batch in batches:
        values = batch.context[:, excess.feature]
        rows = batch.take((values > excess.low) & (values <= excess.high))
        terms = (rows.arm % buckets == excess.bucket) / rows.propensity
        terms -= excess.expected * offered_in(rows, arms, buckets, excess.bucket)
        sums += by_group(rows.unit, rows.weight * terms)
    return float(sums.sum() / np.linalg.norm(sums))


@plain_entry
def _tabulate(
    sums: Floats,
    bins: Integers,
    candidates: Integers,
    arm: Integers,
    propensity: Floats,
    weight: Floats,
) -> None:
    """By feature, bin (from 1) and bucket. The last bucket takes what is offered to every arm."""
    buckets = sums.shape[2] - 1
    for i in range(len(arm)):
        own, inverse = weight[i], weight[i] / propensity[i]
        shown, variance = np.uint64(arm[i] % buckets), inverse * inverse * (1 - propensity[i])
        for j in range(len(bins)):
            place = bins[j, i]
            sums[j, place, shown, _SHOWN] += inverse
            sums[j, place, shown, _VARIANCE] += variance
            if not candidates.shape[1]:
                sums[j, place, np.uint64(buckets), _OFFERED] += own
            for k in range(candidates.shape[1]):
                if candidates[i, k] >= 0:
                    sums[j, place, candidates[i, k] % buckets, _OFFERED] += own
