"""Regret of mnl-bayes against Vowpal Wabbit's explorers, online in three generated environments.

    python -m benchmarks.regret_vw [--horizon 10000] [--runs 20] [--search-runs 2] [--finalists 4]

In each environment, each explorer's main setting is searched, and then its learning rate. The
explorers that did best are measured on fresh runs, which mnl-bayes meets too, with its defaults.
"""

import argparse

import numpy as np
from vowpalwabbit import Workspace

import replay
from benchmarks.regret_environments import environments

EXPLORERS = {
    "epsilon-greedy": [f"--epsilon {epsilon}" for epsilon in (0.05, 0.15, 0.3)],
    "SquareCB": [f"--squarecb --gamma_scale {scale}" for scale in (1, 3, 10, 100)],
    "bagging": [f"--bag {size}" for size in (2, 4, 8)],
    "cover": [f"--cover 4 --psi {psi}" for psi in (0.01, 0.1, 1)],
}
LEARNING_RATES = (0.02, 0.1, 0.5)
SEARCH_SEED, FRESH_SEED = 0, 1
OUR_RUNS = 400  # they are cheap, and a few unlucky ones carry much of the mean


class Vowpal:
    """A weight for each arm, each context column, and each pair of the two. Cost is -revenue."""

    def __init__(self, options):
        self.name = options

    def start(self, problem):
        self.workspace = Workspace(f"--cb_explore_adf -q xa --quiet {self.name}")
        self.lines = {arm: f"|a {slot}=arm" for slot, arm in enumerate(problem.arms)}

    def choose(self, context, arms, rng):
        shared = "shared |x " + " ".join(f"x{j}:{value:.4f}" for j, value in enumerate(context))
        self.example = [shared, *(self.lines[arm] for arm in arms)]
        chances = np.array(self.workspace.predict(self.example))
        self.slot = int(np.searchsorted(chances.cumsum(), rng.random() * chances.sum()))
        self.chance = chances[self.slot]
        return arms[self.slot]

    def update(self, context, arm, outcome, reward):
        self.example[1 + self.slot] = f"0:{-reward}:{self.chance} {self.lines[arm]}"
        self.workspace.learn(self.example)


def regret(environment, policy, horizon, runs, seed):
    """The mean, and the ends of its 95% interval."""
    result = replay.simulate(environment, [policy], horizon, runs, seed, workers=1)
    return result.scores.select("regret", "regret_low", "regret_high").row(0)


def show(name, interval, remark=""):
    mean, low, high = interval
    print(f"  {name:15} {mean:7,.0f} ({low:,.0f} to {high:,.0f})  {remark}", flush=True)


def searched(environment, settings, horizon, runs):
    """The best of the settings at the middle learning rate, at its best rate, after its regret."""
    tried = {}

    def cost(options):
        if options not in tried:
            tried[options] = regret(environment, Vowpal(options), horizon, runs, SEARCH_SEED)[0]
        return tried[options]

    setting = min(settings, key=lambda each: cost(f"{each} -l {LEARNING_RATES[1]}"))
    return min((cost(each), each) for each in (f"{setting} -l {rate}" for rate in LEARNING_RATES))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--horizon", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--search-runs", type=int, default=2)
    parser.add_argument("--finalists", type=int, default=len(EXPLORERS))
    given = parser.parse_args()
    fresh = given.horizon, given.runs, FRESH_SEED
    for title, environment in environments().items():
        print(f"{title}: mean regret over {given.horizon:,} rounds")
        show("uniform", regret(environment, "uniform", *fresh))
        theirs, search = [], (given.horizon, given.search_runs)
        best = {name: searched(environment, each, *search) for name, each in EXPLORERS.items()}
        for name in sorted(best, key=best.get)[: given.finalists]:
            options = best[name][1]
            theirs.append(regret(environment, Vowpal(options), *fresh))
            show(name, theirs[-1], options)
        ours = regret(environment, "mnl-bayes", given.horizon, OUR_RUNS, FRESH_SEED)
        show("mnl-bayes", ours, f"{ours[0] / min(theirs)[0]:.2f} of the best")


if __name__ == "__main__":
    main()
