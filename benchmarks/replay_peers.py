"""Replay in other tools. Each function returns logged rows per CPU second.

obp needs an interpreter of its own, which runs this file, so it imports nothing of ours.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def vowpal_wabbit(path: Path, rows: int, options: str) -> float:
    from vowpalwabbit import Workspace

    began = time.process_time()
    Workspace(f"-d {path} --cb_explore_adf --explore_eval --quiet {options}").finish()
    return rows / (time.process_time() - began)


def river(policy: Any, arms: Any, clicks: Any) -> float:
    from river.bandit import evaluate_offline

    offered = list(range(arms.max() + 1))
    history = [(offered, None, *row) for row in zip(arms.tolist(), clicks.tolist(), strict=True)]
    began = time.process_time()
    evaluate_offline(policy, history)
    return len(history) / (time.process_time() - began)


def in_river(plain: Any) -> Any:
    """A plain Python policy in River's clothes."""
    from river import bandit

    class Plain(bandit.base.Policy):
        rng = np.random.default_rng(0)

        def _pull(self, arm_ids: Any) -> Any:
            return plain.choose(None, arm_ids, self.rng)

        def update(self, arm_id: Any, reward: float) -> None:
            plain.update(None, arm_id, None, reward)

    return Plain()


def river_policies() -> dict[str, Any]:
    from river import bandit, proba

    return {
        "epsilon-greedy": bandit.EpsilonGreedy(0.1, seed=0),
        "thompson": bandit.ThompsonSampling(proba.Beta(), seed=0),
    }


def obp(name: str, arms: Any, clicks: Any) -> float:
    from obp import policy
    from obp.simulator import replay

    replay.tqdm = lambda rows, **_: rows  # its own import is broken
    count, rows = int(arms.max()) + 1, len(arms)
    learner = {
        "epsilon-greedy": policy.EpsilonGreedy(n_actions=count, epsilon=0.1, random_state=0),
        "thompson": policy.BernoulliTS(n_actions=count, random_state=0),
    }[name]
    feedback = {
        "n_rounds": rows,
        "n_actions": count,
        "action": arms,
        "reward": clicks,
        "context": np.ones((rows, 1)),
        "position": None,
        "pscore": np.full(rows, 1 / count),
    }
    began = time.process_time()
    replay.run_bandit_replay(feedback, learner)
    return rows / (time.process_time() - began)


if __name__ == "__main__":
    print(obp(sys.argv[1], *np.load(sys.argv[2])))
