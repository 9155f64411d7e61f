"""The fit's speed against scikit-learn and statsmodels. Run `python -m benchmarks.fitting [ROWS]`.

Both sides get the same arrays and one thread, and are timed in CPU seconds with compiling left out.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

import replay
from replay.simulation.logs import generated_log
from replay.simulation.synthetic import random_environment

FEATURES = 30


def regression_data(rows, hard):
    """Hard: correlations of 0.7, scales from 0.01 to 1,000, and outcomes as rare as 0.3%."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, FEATURES))
    if hard:
        x = 0.55 * x + 0.84 * x[:, :1]
    x[:, 0] = 1
    theta = 0.15 * rng.normal(size=(3, FEATURES))
    theta[:, 0] = (-3, -4.5, -6) if hard else 0
    logits = np.column_stack([np.zeros(rows), x @ theta.T])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return (x * np.logspace(-2, 3, FEATURES) if hard else x), y


def mean_loss(x, y, coef):
    logits = np.column_stack([np.zeros(len(x)), x @ coef.T])
    return float(np.mean(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(y)), y]))


def timed(work):
    began = time.process_time()
    with threadpool_limits(1):
        return work(), time.process_time() - began


def with_scikit_learn(x, y, solver, tolerance):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, solver=solver, fit_intercept=False, tol=tolerance)

    def work():
        coef = model.fit(x, y).coef_
        return coef[1:] - coef[0]

    return timed(work)


def with_statsmodels(x, y):
    from statsmodels.discrete.discrete_model import MNLogit

    def work():
        fitted = MNLogit(y, x).fit(disp=False)
        return fitted.params.T, fitted.bse

    (coef, _), seconds = timed(work)
    return coef, seconds


def many_arms(rows):
    """Seconds, and the process's peak memory with the log in it, for 80 arms."""
    environment = random_environment(80, FEATURES - 1, [-3, -4.5, -6], 0.4, 0.1)
    replay.fit(generated_log(random_environment(2, 1, [0], 0, 0), 100, 0))
    log = generated_log(environment, rows, 0)
    _, seconds = timed(lambda: replay.fit(log))
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measurements(rows=1_000_000):
    """A dict for each case. `loss_gap` is the peer's mean log loss less ours."""
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak memory
        arms_seconds, gigabytes = fresh.submit(many_arms, rows).result()
    replay.fit_mnl(*regression_data(1000, hard=False))
    found = []

    def compare(case, peer, ours, seconds, theirs):
        gap = mean_loss(x, y, theirs[0]) - mean_loss(x, y, ours.coef)
        row = {"case": case, "seconds": seconds, "peer": peer, "peer_seconds": theirs[1]}
        found.append(row | {"ratio": theirs[1] / seconds, "loss_gap": gap})

    x, y = regression_data(rows, hard=True)
    ours, first = timed(lambda: replay.fit_mnl(x, y))
    _, errors = timed(lambda: ours.stderr)
    for tolerance in (1e-4, 1e-6, 1e-8):  # the loosest at which it reaches our loss
        peer = with_scikit_learn(x, y, "newton-cholesky", tolerance)
        if mean_loss(x, y, peer[0]) - mean_loss(x, y, ours.coef) < 1e-9:
            break
    compare("hard", "scikit-learn newton-cholesky", ours, first, peer)
    if find_spec("statsmodels"):
        compare(
            "hard, with standard errors",
            "statsmodels",
            ours,
            first + errors,
            with_statsmodels(x, y),
        )
    x, y = regression_data(rows, hard=False)
    ours, seconds = timed(lambda: replay.fit_mnl(x, y))
    compare("easy", "scikit-learn lbfgs", ours, seconds, with_scikit_learn(x, y, "lbfgs", 1e-4))
    arms = {"case": "80 arms", "seconds": arms_seconds, "gigabytes": gigabytes}
    return [*found, arms | {"times_the_hard_case": arms_seconds / first}]


def main(rows=1_000_000):
    for row in measurements(rows):
        cells = (
            f"{key} {value:.3g}" if isinstance(value, float) else value
            for key, value in row.items()
        )
        print("; ".join(cells))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
