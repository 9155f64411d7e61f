"""Whether a log with forced rows can score a policy."""

import numpy as np

from replay.errors import Unanswerable
from replay.log.batch import Batch
from replay.log.forced import forced_share, is_forced
from replay.log.log import Log
from replay.policies.contract import Frozen


def require_support(log: Log, policy: Frozen | None = None) -> None:
    """Raises Unanswerable unless the policy follows every forced row. A learner never does."""
    if not (share := forced_share(log)):
        return
    if policy is None or not all(_follows(log, policy, b) for b in log.batches(policy.columns)):
        raise Unanswerable(
            f"{share:.0%} of the rows have propensity 1, so the log cannot say what another arm "
            "would have earned there. Leave them out with a query, or name each row's `candidates`."
        )


def _follows(log: Log, policy: Frozen, batch: Batch) -> bool:
    forced = batch.take(is_forced(log, batch))
    return not len(forced) or bool(np.allclose(policy.logged_probability(log.problem, forced), 1))
