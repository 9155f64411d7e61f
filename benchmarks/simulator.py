"""Is the fitted simulator honest? Run `python -m benchmarks.simulator [STUDY]...`.

Each study generates many logs from a known environment, and sets the fit against that truth.
"""

import sys
from dataclasses import replace
from itertools import cycle

import numpy as np

import replay
from replay.policies.specs import as_policies
from replay.runtime.tasks import Runner
from replay.simulation.logs import generated_log
from replay.simulation.rollouts import simulate_policies
from replay.simulation.synthetic import random_environment


def simulated(source, specs, horizon, runs, seed, **options):
    policies = as_policies(specs)
    return simulate_policies(
        source, policies, horizon=horizon, runs=runs, seed=seed, runner=Runner(1), **options
    )


def flattery(logs=200, runs=8, shrink=True):
    """Thompson sampling's simulated gain on uniform choice, where 40 arms all have 2% clicks."""
    environment = random_environment(40, 0, [np.log(0.02 / 0.98)], 0, 0)
    gains = []
    for seed in range(logs):
        truth = replay.fit(generated_log(environment, 20_000, seed), shrink=shrink)
        learner, uniform = simulated(truth, ["thompson", "uniform"], 20_000, runs, seed)
        gains.append(learner.value / uniform.value - 1)
    return {"mean gain": np.mean(gains), "standard error": np.std(gains) / np.sqrt(logs)}


def coverage(environment, spec, rows, horizon, logs=200, runs=20, **options):
    """How often the simulator's 95% interval holds the learner's true online value.

    Given a list of environments, it takes the logs from each in turn.
    """
    worlds = environment if isinstance(environment, list) else [environment]
    truths = [simulated(world, [spec], horizon, 400, 10**6)[0].value for world in worlds]
    online, found = np.resize(truths, logs), []
    for seed, world in zip(range(logs), cycle(worlds)):
        fitted = replay.fit(generated_log(world, rows, seed))
        found += simulated(fitted, [spec], horizon, runs, seed, **options)
    value, low, high = np.array([each.interval for each in found]).T
    return {
        "coverage": np.mean((low <= online) & (online <= high)),
        "online": online.mean(),
        "simulated": value.mean(),
        "width over that needed": np.mean(high - low)
        / 3.92
        / np.sqrt(np.mean((value - online) ** 2)),
    }


def xor_log(rows, seed, by_arm=False):
    """Clicks follow the XOR of two signs: for every arm, or with the arms on opposite sides."""
    log = generated_log(random_environment(4, 4, [-2.0], 0, 0), rows, seed)
    batch = log.stored
    lucky = (batch.context[:, 0] > 0) ^ (batch.context[:, 1] > 0) ^ (by_arm & (batch.arm % 2 == 0))
    click = np.random.default_rng(seed).random(rows) < np.where(lucky, 0.15, 0.05)
    return replace(log, stored=replace(batch, outcome=click.astype(np.int16), reward=1.0 * click))


def alarm_rate(make_log, logs):
    """The share of logs on which the fit is said to be poor or to miss structure."""
    alarms = ("held-out log loss", "calibration", "missed structure")
    found = (replay.fit(make_log(seed)).diagnose(seed).checks for seed in range(logs))
    return np.mean(
        [any(c.status != "pass" and c.name in alarms for c in checks) for checks in found]
    )


def alarms(logs=100):
    environments = {
        "6 arms, 3 outcomes": random_environment(6, 5, [-2.0, -4.0], 0.4, 0.3),
        "80 equal arms, 0.4% clicks": random_environment(80, 5, [-5.5], 0, 0),
        "2 arms, strong effects": random_environment(2, 8, [-1.0], 1, 1),
    }
    rates = {
        name: alarm_rate(
            lambda seed, environment=environment: generated_log(environment, 10_000, seed), logs
        )
        for name, environment in environments.items()
    }
    rates["XOR"] = alarm_rate(lambda seed: xor_log(10_000, seed), logs // 4)
    rates["XOR by arm"] = alarm_rate(lambda seed: xor_log(10_000, seed, True), logs // 4)
    return rates


def tuning(logs=600):
    """Where all arms earn 0.05, what the tuned policy is said to earn: in the search, and after."""
    environment = random_environment(4, 0, [np.log(0.05 / 0.95)], 0, 0)
    searched, scored = [], []
    for seed in range(logs):
        log, policy = generated_log(environment, 8000, seed), "epsilon-greedy"
        result = replay.tune(log, policy, runs=4, shuffles=4, seed=seed, workers=1, progress=False)
        chosen = result.tables["search"].filter(chosen=True)
        searched.append(chosen["simulated"].item())
        scored.append(
            result.scores.filter(policy=chosen["policy"].item(), headline=True)["value"].item()
        )
    error = np.std(scored) / np.sqrt(logs)
    return {
        "in the search": np.mean(searched),
        "reported": np.mean(scored),
        "standard error": error,
    }


GUIDED = {"runs": 3, "repeats": 1, "guided": True}  # as a study plays a long horizon
STUDIES = {
    "flattery": flattery,
    "flattery-unshrunk": lambda: flattery(logs=20, shrink=False),
    "coverage-40-arms": lambda: coverage(
        random_environment(40, 0, [-3.9], 0.4, 0), "thompson", 20_000, 20_000, runs=12
    ),
    "coverage-close-arms": lambda: coverage(
        random_environment(8, 0, [-3.0], 0.15, 0), "thompson", 10_000, 10_000
    ),
    "coverage-context": lambda: coverage(
        random_environment(6, 3, [-2.0, -4.0], 0.3, 0.3), "linucb", 10_000, 3000
    ),
    "coverage-context-worlds": lambda: coverage(
        [random_environment(6, 3, [-2.0, -4.0], 0.3, 0.3, seed) for seed in range(40)],
        "linucb",
        10_000,
        3000,
        logs=1000,
    ),
    "guided-40-arms": lambda: coverage(
        random_environment(40, 0, [-3.9], 0.4, 0), "thompson", 100_000, 100_000, **GUIDED
    ),
    "guided-500-arms": lambda: coverage(
        random_environment(500, 0, [-2.5], 0.4, 0), "thompson", 10_000, 10_000, **GUIDED
    ),
    "guided-context": lambda: coverage(
        random_environment(6, 3, [-2.0, -4.0], 0.3, 0.3), "linucb", 100_000, 100_000, **GUIDED
    ),
    "alarms": alarms,
    "tuning": tuning,
}


def main(names):
    for name in names or STUDIES:
        print(
            f"{name}: " + "; ".join(f"{key} {value:.4g}" for key, value in STUDIES[name]().items())
        )


if __name__ == "__main__":
    main(sys.argv[1:])
