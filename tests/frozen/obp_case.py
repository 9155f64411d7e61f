"""The inputs on which Open Bandit Pipeline's estimates were recorded. It needs NumPy alone."""

import numpy as np


def inputs():
    """Segment, arm, reward and propensity per row; target and model as segments by arms."""
    rng = np.random.RandomState(7)  # its stream is the same in every version of NumPy
    logger, target = rng.dirichlet(np.full(6, 0.7), 5), rng.dirichlet(np.full(6, 2.0), 5)
    logger = 0.97 * logger + 0.005
    clicks = rng.uniform(0.05, 0.4, (5, 6))
    model = clicks + rng.normal(0, 0.03, (5, 6))
    segment = rng.randint(5, size=6000)
    arm = (logger[segment].cumsum(axis=1) < rng.rand(6000, 1)).sum(axis=1)
    reward = (rng.rand(6000) < clicks[segment, arm]) * rng.choice([0.3, 2.0, -1.0], 6000)
    return segment, arm, reward, logger[segment, arm], target, 0.4 * model
