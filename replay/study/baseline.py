"""The policy that lifts are measured against, and its place among those compared."""

from collections.abc import Sequence
from copy import copy

from replay.errors import InputError
from replay.inference.estimate import LOGGING_POLICY
from replay.policies.contract import Frozen
from replay.policies.frozen.function import Function
from replay.policies.specs import Policy, as_policy, is_users_code
from replay.policies.trained.policy import TrainedPolicy
from replay.study.settings import Settings


def baseline_of(settings: Settings, policies: Sequence[Policy] = ()) -> Frozen | None:
    """None for the logging policy. Scores go by name, so no other policy may have its name."""
    if settings.baseline is None or settings.baseline == LOGGING_POLICY:
        return None
    baseline = as_policy(settings.baseline)
    if not isinstance(baseline, Frozen):
        raise InputError(
            f"The baseline '{baseline.name}' learns. Name a policy that does not, such as "
            "'fixed:arm=ID' or 'column:arm=COLUMN'."
        )
    namesake = next((each for each in policies if each.name == baseline.name), None)
    if isinstance(namesake, Frozen) and _are_one(namesake, baseline):
        return namesake
    # A trained policy has the name of its trainer, which a study may add by itself.
    if namesake or isinstance(baseline, TrainedPolicy):
        baseline = copy(baseline)
        baseline.name += " (baseline)"
    return baseline


def _are_one(first: Frozen, second: Frozen) -> bool:
    """Of two policies with one name."""
    if isinstance(first, Function) and isinstance(second, Function):
        return bool(first.function == second.function)
    if isinstance(first, TrainedPolicy) or is_users_code(first):
        return first is second
    return type(first) is type(second)
