"""Scores a lineup, and settles which one score ranks each policy."""

from collections.abc import Sequence
from dataclasses import dataclass

from replay.estimators.displays.choosing import affordable
from replay.estimators.displays.scoring import score_displays
from replay.estimators.frozen import logging_estimate
from replay.estimators.method import Scoring
from replay.estimators.progressive import Blocks
from replay.estimators.registry import METHODS
from replay.estimators.scoring import score
from replay.inference.estimate import Estimate
from replay.inference.selection import BEST_ARM, Terms
from replay.inference.verdict import is_decisive
from replay.policies.frozen.trained import trainer_of
from replay.policies.specs import as_policy
from replay.study.displays import repeating
from replay.study.lineup import PROGRESSIVE, Lineup

_WORTH_A_MODEL = 0.9  # of the variance without one


@dataclass(frozen=True)
class Ranking:
    estimates: list[Estimate]
    headlines: list[Estimate]  # one per policy
    logging: Estimate
    baseline: Estimate
    terms: Terms

    @staticmethod
    def of(scoring: Scoring, lineup: Lineup) -> "Ranking":
        log, policies, skipped = scoring.log, list(lineup.policies), set(lineup.skipped)
        names = [each.name for each in policies]
        has_context = log.context_columns if log.positions else log.problem.context_names
        contextual = {each.name for each in policies if each.sees_context and has_context}
        trains = {each.name for each in policies if trainer_of(each)}
        progressive = PROGRESSIVE in lineup.methods
        if progressive and contextual and BEST_ARM not in names:  # what context is measured against
            policies.append(as_policy(BEST_ARM))
            skipped |= {(BEST_ARM, method) for method in METHODS if method != PROGRESSIVE}
        # Blocks by time are other rows than the whole log, so everyone must be scored on them.
        same_rows = progressive and (scoring.in_time_order or lineup.methods == [PROGRESSIVE])
        if not same_rows and not lineup.named:
            skipped |= {(name, PROGRESSIVE) for name in names if name not in trains}
        estimates = (score_displays if log.layout else score)(
            scoring, policies, lineup.methods, skipped
        )

        trained = any(each.method == PROGRESSIVE and each.value is not None for each in estimates)
        cold = bool(scoring.settings.horizon) and any(each.horizon for each in estimates)

        def headline(name: str) -> Estimate:
            own = [each for each in estimates if each.policy == name]
            in_blocks = [each for each in own if each.method == PROGRESSIVE]
            others = [each for each in own if each.method != PROGRESSIVE]
            if cold and any(each.horizon for each in others):
                return _soundest(others, scoring)
            # A start from nothing answers another question, so it never stands in for training.
            if (
                trained
                and in_blocks
                and (name in trains or (same_rows and in_blocks[0].value is not None))
            ):
                return in_blocks[0]
            return _soundest(others or in_blocks, scoring)

        headlines = [headline(each.name) for each in policies]
        scored = log
        if trained and same_rows:
            blocks = Blocks.of(scoring)
            scored = blocks.between(log, blocks.scored[0])
        logging = logging_estimate(scored, scoring.settings.anytime, scoring.breakdowns)
        by_name = {each.policy: each for each in headlines}
        best_arm = by_name.get(BEST_ARM)
        terms = Terms(
            scoring.settings.anytime,
            contextual,
            {name for name in trains if not by_name[name].horizon},
            scoring.guardrails,
            best_arm if best_arm and is_decisive(best_arm) else None,
            repeating(scoring, policies, headlines),
        )
        return Ranking(
            [each for each in estimates if each.policy in names],
            headlines[: len(names)],
            logging,
            by_name[scoring.baseline.name] if scoring.baseline else logging,
            terms,
        )


def _soundest(estimates: Sequence[Estimate], scoring: Scoring) -> Estimate:
    if scoring.log.layout:
        return affordable(estimates)

    def rank(estimate: Estimate) -> tuple[bool, bool, float]:
        return not is_decisive(estimate), estimate.value is None, METHODS[estimate.method].rank

    first = min(estimates, key=rank)
    robust = [each for each in estimates if each.method in ("sndr", "dr") and is_decisive(each)]
    if not robust or first.horizon:
        return first
    # Its errors are paired with the baseline's either way, so the lesser variance is the better.
    modelled = min(robust, key=rank)
    estimated = scoring.log.propensity_kind == "estimate"
    return modelled if estimated or modelled.variance < _WORTH_A_MODEL * first.variance else first
