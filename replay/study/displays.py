"""What a study of a log with positions adds: what cannot run or be shown, and what is assumed."""

from collections.abc import Sequence

from replay.errors import InputError, listing
from replay.estimators.displays.choosing import reason_against
from replay.estimators.displays.scoring import REPEATS
from replay.estimators.method import Scoring
from replay.estimators.registry import METHODS
from replay.inference.assumptions import Assumption
from replay.inference.estimate import Estimate
from replay.log.log import Log
from replay.policies.contract import Frozen
from replay.policies.frozen.trained import trainer_of
from replay.policies.ranking.repeating import would_repeat
from replay.policies.specs import Policy
from replay.study.settings import Settings


def refuse_unsuited(log: Log, methods: Sequence[str], settings: Settings) -> None:
    if not log.layout:
        if wrong := [name for name in methods if METHODS[name].weigh]:
            raise InputError(
                f"{listing(wrong)} can score only whole displays. Name the log's `display` column."
            )
        return
    if wrong := [name for name in methods if METHODS[name].run] + ["horizon"] * bool(
        settings.horizon
    ):
        raise InputError(
            f"{listing(wrong)}: a learner that starts from nothing picks one arm at a time, so it "
            "cannot be run on displays. The method 'progressive' scores it once trained."
        )
    if settings.anytime:
        raise InputError("`anytime` is not available for a log that names its displays.")
    if settings.order == "time" and not log.timed:
        raise InputError('On a log of displays, order = "time" needs a `time` column.')


def repeating(
    scoring: Scoring, policies: Sequence[Policy], headlines: Sequence[Estimate]
) -> set[str]:
    log, seed = scoring.log, scoring.settings.seed

    def repeats(policy: Policy, headline: Estimate) -> bool:
        if log.layout or headline.value is None:
            return headline.note == REPEATS
        if headline.horizon or trainer_of(policy):
            return bool(headline.horizon)  # from nothing, a learner takes each row for a decision
        assert isinstance(policy, Frozen)
        return would_repeat(policy.prepared(log, seed), log)

    pairs = zip(policies, headlines, strict=True) if log.ranks else ()
    return {policy.name for policy, headline in pairs if repeats(policy, headline)}


def assumed(scoring: Scoring, headlines: Sequence[Estimate], leaders: Sequence[str]) -> list[str]:
    """How the leading score takes people to read a display, as a finding."""
    if not scoring.log.layout:  # the check "position" says it
        return []
    scored = {each.policy: each for each in headlines if each.value is not None}
    leader = scored.get(leaders[0]) if leaders else None
    if leader is None or leader.assumes is None:
        return []
    alike = all(each.assumes == leader.assumes for each in scored.values())
    owner = "Every score" if alike and len(scored) > 1 else f"The score of '{leader.policy}'"
    finding = f"{owner} assumes {leader.assumes.in_words}."
    if reason := reason_against(leader.assumes, scoring.rejected):
        return [f"{finding} The log rejects that, as {reason}."]
    if reason := reason_against(Assumption.INDEPENDENT, scoring.rejected):
        return [f"{finding} The positions are not independent: {reason}."]
    return [finding + " The log does not contradict that." * bool(leader.assumes)]
