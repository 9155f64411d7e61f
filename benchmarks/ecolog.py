"""The online logistic policies: coverage of the papers' sets, regret, and the cost of a round.

    python benchmarks/ecolog.py [coverage] [regret] [speed] [--reference reference.json]

All instances are generated. `--reference` adds a file's instances, each with the regret that the
authors' code had on it.
"""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
from scipy.special import expit

from replay.policies.learner import Run
from replay.policies.loop import EVERY_SLOT, Rounds
from replay.policies.specs import as_policy
from replay.simulation.instance import Instance

PAPER = ":constants=paper,norm_bound=4"
# With the published warm-up, no run would reach the rounds that have a confidence set.
PAPER_SPECS = {name: name + PAPER for name in ("ada-ofu-ecolog", "gloc", "ol2m")} | {
    name: name + PAPER + ",warmup=50" for name in ("ofu-ecolog", "ts-ecolog")
}


def instance(d, count, rng, norm=3.0):
    """Arms uniform in the unit ball, and a theta of this norm."""
    arms, theta = rng.normal(size=(count, d)), rng.normal(size=d)
    arms *= rng.random((count, 1)) ** (1 / d) / np.linalg.norm(arms, axis=1, keepdims=True)
    return arms, theta * norm / np.linalg.norm(theta)


def online(arms, theta, rows, rng):
    clicks = (rng.random((rows, 1)) < expit(arms @ theta)).astype(np.int16)
    context, candidates = np.zeros((rows, 0), np.float32), np.zeros((rows, 0), np.int32)
    known = np.full(rows, EVERY_SLOT, np.int32)
    rounds = Rounds(np.arange(rows), context, candidates, known, clicks, 1.0 * clicks)
    return Instance(arms, theta, [1]).environment.problem, rounds


def covering_runs(spec, runs, horizon):
    """How many runs' sets held theta at every round. Each has a new instance, of d 2 to 10."""
    learner, covering = as_policy(spec), 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        arms, theta = instance((2, 5, 10)[seed % 3], 20, rng, norm=rng.uniform(2, 4))
        problem, rounds = online(arms, theta, horizon, rng)
        run = Run(learner, problem, horizon, rng)
        sets, region = (_field(run.state.state, name) for name in ("sets", "region"))
        inverses, errors, radii, admitted = [], [], [], True
        for t in range(horizon):
            run.play(Rounds._make(column[t : t + 1] for column in rounds))
            inverses.append(sets.inverse[0].copy())
            errors.append(theta - sets.centre[0])
            radii.append(sets.radius[0])
            if region is not None and region.radius[0] < np.inf:
                mapped = (theta - region.centre[0]) @ np.tril(region.factor[0])
                admitted &= mapped @ mapped <= region.radius[0] ** 2
        squares = np.einsum("ti,tij,tj->t", errors, np.linalg.inv(inverses), errors)
        covering += admitted and (squares <= np.square(radii)).all()
    return covering


def _field(state, name):
    if hasattr(state, name):
        return getattr(state, name)
    found = (_field(part, name) for part in state if isinstance(part, tuple))
    return next((each for each in found if each is not None), None)


def mean_regret(spec, arms, theta, horizon=2000, runs=20):
    learner, means, total = as_policy(spec), expit(arms @ theta), 0.0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        problem, rounds = online(arms, theta, horizon, rng)
        total += (means.max() - means[Run(learner, problem, horizon, rng).play(rounds).slot]).sum()
    return total / runs


def compiled_choices(problem, rounds):
    run = Run(as_policy("ada-ofu-ecolog"), problem, len(rounds.row), np.random.default_rng(0))
    return run.play(rounds).slot


def numpy_choices(arms, rounds):
    """Default ada-ofu-ecolog in vectorised NumPy, with the same O(d^2) update."""
    theta, inverse = np.zeros(arms.shape[1]), np.eye(arms.shape[1]) / (arms**2).sum(axis=1).mean()
    radius, choices = 0.4 * math.sqrt(math.log(len(rounds.row) / 0.05)), []
    for rewards in rounds.reward:
        directions, means = arms @ inverse, arms @ theta
        spreads = (directions * arms).sum(axis=1)
        arm = (means + radius * np.sqrt(spreads)).argmax()
        before, reach, label = float(means[arm]), float(spreads[arm]), float(rewards[arm])
        logit, change = before, 1.0
        while abs(change) > 1e-8:
            mean = 1 / (1 + math.exp(-logit))
            change = (logit - before + reach * (mean - label)) / (1 + reach * mean * (1 - mean))
            logit -= change
        slope = mean * (1 - mean)
        theta -= (mean - label) * directions[arm]
        inverse -= slope / (1 + slope * reach) * np.outer(directions[arm], directions[arm])
        choices.append(arm)
    return np.array(choices)


def coverage():
    for spec in PAPER_SPECS.values():
        print(f"{spec}: theta stayed inside in {covering_runs(spec, 200, 1000)} of 200 runs")


def regret(reference):
    cases = {
        f"fresh, d={d}": instance(d, count, np.random.default_rng(1000 + d))
        for d, count in ((2, 20), (5, 30), (10, 50))
    }
    for name, case in json.loads(reference.read_text()).items() if reference else ():
        theirs, given = case["regret"]["ada-OFU-ECOLog"]["mean"], case["instance"]
        cases[f"{name}, authors {theirs}"] = np.array(given["arms"]), np.array(given["theta_star"])
    print(f"{'Mean regret of 20 runs of 2,000 rounds':52}", *(f"{name:>20}" for name in cases))
    for spec in (*PAPER_SPECS, *PAPER_SPECS.values()):
        print(f"{spec:52}", *(f"{mean_regret(spec, *case):20.1f}" for case in cases.values()))


def microseconds(work, rounds):
    start = time.process_time()
    work()
    return (time.process_time() - start) / rounds * 1e6


def speed():
    rng = np.random.default_rng(0)
    arms, theta = instance(10, 50, rng)
    problem, rounds = online(arms, theta, 2000, rng)
    learner = as_policy("ada-ofu-ecolog")
    old = Run(learner, problem, 2 * 10**6, rng)
    while old.kept < 10**6:
        old.play(online(arms, theta, 20_000, rng)[1])
    times = []
    for _ in range(15):  # interleaved, so that a busy moment slows all three alike
        young = Run(learner, problem, 2 * 10**6, rng)
        young.play(online(arms, theta, 1000, rng)[1])
        works = [lambda run=run: run.play(rounds) for run in (young, old)]
        works.append(lambda: numpy_choices(arms, rounds))
        times.append([microseconds(work, 2000) for work in works])
    early, late, numpy = np.median(times, axis=0)
    print(f"A round at d=10 with 50 arms: {early:.2f} us from round 1,000, {late:.2f} us from")
    print(f"round 1,000,000, and {numpy:.1f} us in NumPy, which is {numpy / early:.1f} times more.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["coverage", "regret", "speed"])
    parser.add_argument("--reference", type=Path)
    arguments = parser.parse_args()
    studies = {"coverage": coverage, "regret": lambda: regret(arguments.reference), "speed": speed}
    for study in arguments.studies:
        studies[study]()
