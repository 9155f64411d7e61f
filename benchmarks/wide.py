"""What learning from principal components costs in revenue, on generated embeddings."""

from dataclasses import replace
from functools import partial

import numpy as np

from replay.log.batch import Batch, offers
from replay.log.components import FEWEST, MOST, Components
from replay.policies.specs import as_policies
from replay.runtime.tasks import Runner
from replay.simulation.rollouts import simulate_policies
from replay.simulation.synthetic import random_environment

ARMS, WIDTH, RUNS = 20, 128, 2


def contexts(spread: np.ndarray, rows: int, rng: np.random.Generator) -> Batch:
    return offers(rng.standard_normal((rows, WIDTH), np.float32) * spread)


def main() -> None:
    policies = as_policies(["mnl-bayes", "linucb", "uniform"])
    for name, decay in (("variances falling as 1/j", 1), ("equal variances", 0)):
        variance = np.arange(1.0, WIDTH + 1) ** -decay
        draw = partial(contexts, np.sqrt(variance / variance.sum()).astype(np.float32))
        world = random_environment(ARMS, WIDTH, [-2.3], 0.2, 0.6)
        sample = draw(20_000, np.random.default_rng(0)).context
        for rows in (10_000, 40_000):
            for seen in (None, Components.of(sample, FEWEST), Components.of(sample, MOST)):
                there = replace(
                    world, problem=replace(world.problem, components=seen), contexts=draw
                )
                found = simulate_policies(
                    there, policies, horizon=rows, runs=RUNS, seed=0, runner=Runner(1)
                )
                values = ", ".join(f"{each.policy} {each.value:.4f}" for each in found)
                print(f"{name}, {rows:,} rounds, {len(seen or range(WIDTH))} columns: {values}")


if __name__ == "__main__":
    main()
