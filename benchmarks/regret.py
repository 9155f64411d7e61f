"""Regret of mnl-bayes against Thompson sampling and the published policies, on generated instances.

    python -m benchmarks.regret [--runs 4] [--paper-runs 1] [--tuning] [--instances 72]

Each figure is a geometric mean over instances of a ratio of mean regrets, with a 95% interval.
Published policies run with their papers' constants, and are told |theta| rounded up. Some are
slow, so each stops at 10 times the regret of mnl-bayes, which can only flatter it.
"""

import argparse

import numpy as np
from scipy.stats import ttest_1samp

from benchmarks.regret_instances import FRESH_SEEDS, TUNING_SEEDS, case
from replay.policies.learner import Run
from replay.policies.specs import as_policy
from replay.runtime.tasks import generator
from replay.simulation.rounds import draw_chunks

YARDSTICK = "mnl-thompson:base_rate=false"  # a N(0, I) prior
DEFAULTS = ["mnl-bayes", YARDSTICK, "mnl-thompson", "oful-mlogb"]
CUT_SHORT_AT = 10
LEAST_REGRET = 0.1  # a lucky run can have none, which a geometric mean cannot take
PUBLISHED = [
    *("ada-ofu-ecolog", "ofu-ecolog", "ts-ecolog", "glm-ucb", "gloc", "ol2m", "logistic-ucb1"),
    *("oful-mlogb", "mnl-ucb", "mnl-ucb-loose", "mnl-ucb-improved", "ofuglb", "ofulog-r"),
]


def regret(spec, seed, runs, enough=np.inf):
    """The mean regret on one instance. Play stops once that is sure to exceed `enough`."""
    instance, horizon, *_ = case(seed)
    environment, learner, total = instance.environment, as_policy(spec), 0.0
    for number in range(runs):
        run = Run(learner, environment.problem, horizon, generator(seed, "choices", number))
        for chunk in draw_chunks(environment, horizon, generator(seed, "rounds", number)):
            gaps = chunk.best[0] - chunk.revenue[0]
            for start in range(0, len(chunk.best), 100):
                rounds = chunk.rounds._make(part[start : start + 100] for part in chunk.rounds)
                total += gaps[run.play(rounds).slot].sum()
                if total > enough * runs:
                    return total / runs
    return total / runs


def uniform_regret(seed):
    instance, horizon, *_ = case(seed)
    chunk = next(draw_chunks(instance.environment, 1, generator(seed, "rounds")))
    return horizon * (chunk.best[0] - chunk.revenue[0].mean())


def paper_regret(name, seed, runs, ours):
    spec = f"{name}:constants=paper,norm_bound={case(seed).norm_bound}"
    return regret(spec, seed, runs, CUT_SHORT_AT * ours)


def ratio(top, bottom):
    logs = np.log(np.maximum(top, LEAST_REGRET) / np.maximum(bottom, LEAST_REGRET))
    low, high = np.exp(ttest_1samp(logs, 0).confidence_interval())
    return f"{np.exp(logs.mean()):.3f} ({low:.3f} to {high:.3f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--paper-runs", type=int, default=1)
    parser.add_argument("--instances", type=int, default=len(FRESH_SEEDS))
    parser.add_argument("--tuning", action="store_true", help="use the seeds that chose defaults")
    given = parser.parse_args()
    seeds = (TUNING_SEEDS if given.tuning else FRESH_SEEDS)[: given.instances]

    uniform = [uniform_regret(seed) for seed in seeds]
    regrets = {}
    for spec in [*DEFAULTS, "mnl-ucb"]:
        regrets[spec] = np.array([regret(spec, seed, given.runs) for seed in seeds])
        print(f"{spec} / uniform: {ratio(regrets[spec], uniform)}", flush=True)
    ours = regrets.pop("mnl-bayes")
    for spec, theirs in regrets.items():
        wins = f"lower on {(ours < theirs).sum()} of {len(seeds)}"
        print(f"mnl-bayes / {spec}: {ratio(ours, theirs)}, {wins}")
    for kind in ("rare", "costly"):
        among = [getattr(case(seed), kind) for seed in seeds]
        print(f"mnl-bayes / {YARDSTICK}, {kind}: {ratio(ours[among], regrets[YARDSTICK][among])}")

    least = np.full(len(seeds), np.inf)
    for name in PUBLISHED:
        pairs = zip(seeds, ours, strict=True)
        theirs = [paper_regret(name, seed, given.paper_runs, own) for seed, own in pairs]
        least = np.minimum(least, theirs)
        print(f"mnl-bayes / {name}:constants=paper: at most {ratio(ours, theirs)}", flush=True)
    print(f"mnl-bayes / whichever of them did best on each instance: {ratio(ours, least)}")


if __name__ == "__main__":
    main()
