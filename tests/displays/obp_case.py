"""The inputs on which the Open Bandit Pipeline's slate estimators were recorded."""

import numpy as np

from tests.displays.logs import chance_of, enumerated_marginals

DISPLAYS, LENGTH, ARMS = 300, 3, 5


def inputs():
    """Plackett-Luce logger and target, which differ by display. Arrays are by display first."""
    rng = np.random.default_rng(16)
    logger = rng.normal(0, 0.6, (DISPLAYS, ARMS))
    target = rng.normal(0, 0.6, (DISPLAYS, ARMS))
    shown = np.argsort(-(logger + rng.gumbel(size=logger.shape)), axis=1)[:, :LENGTH]
    found = {"target": target, "shown": shown, "values": rng.random((DISPLAYS, LENGTH, ARMS))}
    found["reward"] = 1.0 * (rng.random(shown.shape) < 0.5 / (1 + shown))
    for name, logits in (("logger", logger), ("target", target)):
        pairs = list(zip(shown, logits, strict=True))
        found[f"{name} conditional"] = np.array([chance_of(*pair) for pair in pairs])
        found[f"{name} marginal"] = np.array(
            [enumerated_marginals(each, LENGTH)[np.arange(LENGTH), arms] for arms, each in pairs]
        )
    return found
