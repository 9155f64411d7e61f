"""Regret of mnl-bayes against the other built-in learners: regret_rivals [HORIZON] [RUNS]

A few runs find the nearest rivals. Those then get many, as a few unlucky runs carry much of a mean.
"""

import sys

import replay
from benchmarks.regret_environments import environments
from replay.policies.registry import FAMILIES

TOO_SLOW = ("ofulog-r", "ofuglb")  # they refuse a long horizon
SEARCH_RUNS, RIVALS = 6, 4


def main(horizon: int = 100_000, runs: int = 400) -> None:
    others = [
        name
        for name, family in FAMILIES.items()
        if family not in ("frozen", "trained") and name not in ("mnl-bayes", *TOO_SLOW)
    ]
    for title, environment in environments().items():
        searched = replay.simulate(environment, others, horizon, SEARCH_RUNS, seed=0).scores
        nearest = searched.sort("regret")["policy"][:RIVALS]
        scores = replay.simulate(environment, ["mnl-bayes", *nearest], horizon, runs, seed=1).scores
        ours = scores.filter(policy="mnl-bayes")["regret"].item()
        print(f"{title}: mean regret over {horizon:,} rounds")
        columns = scores.sort("regret").select("policy", "regret", "regret_low", "regret_high")
        for name, mean, low, high in columns.iter_rows():
            print(f"  {name:18} {mean:7,.0f} ({low:,.0f} to {high:,.0f})  {ours / mean:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
