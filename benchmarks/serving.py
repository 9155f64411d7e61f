"""The time of one decision among 20 arms, against EconML's DRPolicyForest if it is installed."""

import time
import warnings

import numpy as np

import replay
from replay.experiments.calibration.cases.training import production

CONTEXT = ["x0", "x1", "x2", "x3", "device"]


def milliseconds(decide, times=300):
    decide()
    start = time.process_time()
    for _ in range(times):
        decide()
    return (time.process_time() - start) / times * 1e3


def main():
    known = production(0, 20_000, 20, 0.2, 1.0, effect=2)
    request = known.table.head(1).select(CONTEXT)
    for name in ("boosted", "rules", "mnl-bayes"):
        policy = replay.train(known.log, name)
        print(f"{name:16}{milliseconds(lambda policy=policy: policy.choose(request)):8.2f} ms")
    try:
        from econml.policy import DRPolicyForest
        from sklearn.dummy import DummyClassifier
        from sklearn.linear_model import LinearRegression
    except ImportError:
        return
    (rows,) = known.log.batches()
    forest = DRPolicyForest(
        model_regression=LinearRegression(), model_propensity=DummyClassifier(), n_jobs=1
    )
    with warnings.catch_warnings(action="ignore"):
        forest.fit(rows.reward[:5000], rows.arm[:5000], X=rows.context[:5000])
    encoded = np.array(rows.context[:1])
    print(f"{'DRPolicyForest':16}{milliseconds(lambda: forest.predict(encoded), 50):8.2f} ms")


if __name__ == "__main__":
    main()
