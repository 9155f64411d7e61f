"""How much of the possible gain `boosted` and its peers leave unwon, and how fast they train.

    python -m benchmarks.training [gain|speed] [LABELLED_FILE]...

No policy explores. Each peer gets the best of its settings as judged by the truth, which no user
could do, and `boosted` gets its defaults. They were chosen on seeds below 1,000.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import replay
from benchmarks import training_peers as peers
from benchmarks.timing import cpu_seconds
from benchmarks.training_logs import Recipe, generated, labelled, matrix, recipes
from replay.log.batch import Batch
from replay.model.boosting import fit_boosted, source_columns
from replay.model.rule_tree import fit_rules

FIRST_SEED = 1000
MOST_ECONML_ROWS = 20_000
PRODUCTION = Recipe(400_000, 16, 0.05, 2, linear=False, logger="greedy", seed=2000)
PEERS = {"VW": peers.vowpal_wabbit, "EconML": peers.econml, "trees": peers.trees_alone}


def trained(trial):
    """Reads the log and fits `boosted`."""
    frame = trial.context.with_columns(arm=trial.arm, outcome=trial.outcome, p=trial.propensity)
    roles = {"action": "arm", "outcome": "outcome", "propensity": "p"}
    revenue = {str(outcome): amount for outcome, amount in enumerate(trial.revenue) if outcome}
    log = replay.read_log(frame, **roles, context=trial.context.columns, revenue=revenue)
    rows = Batch.concatenate(list(log.batches(source_columns(log.encoding))))
    return log, rows, fit_boosted(log.problem, log.encoding, rows, seed=0)


def ours(trial):
    log, rows, model = trained(trial)
    fresh = replace(log.encoding.encode(trial.fresh), table=trial.fresh)
    rules = fit_rules(log.problem, log.encoding, rows, model, seed=0)
    scores = {"boosted": model.expected_revenue(fresh), "rules": rules.scores(fresh)}
    arms = np.array(log.problem.arms, int)
    return {name: trial.unwon(arms[each.argmax(axis=1)]) for name, each in scores.items()}


def theirs(trial):
    asked = [name for name in PEERS if name != "EconML" or len(trial.arm) <= MOST_ECONML_ROWS]
    return {name: min(map(trial.unwon, PEERS[name](trial))) for name in asked}


def show(name, unwon):
    print(f"  {name:72}", *(f"{who} {share:.3f} " for who, share in unwon.items()), flush=True)


def show_ratios(title, found):
    def ratio(*names):
        ratios = [each["boosted"] / min(each.get(name, np.inf) for name in names) for each in found]
        return f"{np.exp(np.log(ratios).mean()):.2f} (lower in {np.less(ratios, 1).sum()})"

    if found:
        print(
            f"{title} ({len(found)}): {ratio('VW', 'EconML')} of the better of VW and EconML, "
            f"{ratio('trees')} of trees alone"
        )


def gain(paths):
    print("The share of the possible gain that is left unwon")

    def measured(trial):
        show(trial.name, unwon := ours(trial) | theirs(trial))
        return unwon

    made = {recipe: measured(generated(recipe)) for recipe in recipes(FIRST_SEED)}
    real = [measured(labelled(Path(path))) for path in paths]
    found = [*made.values(), *real]
    show_ratios("All logs", found)
    show_ratios("Linear", [each for recipe, each in made.items() if recipe.linear])
    show_ratios("Non-linear", [each for recipe, each in made.items() if not recipe.linear])
    show_ratios("Labelled", real)
    show_ratios("Those that EconML ran on", [each for each in found if "EconML" in each])


def speed():
    ours(generated(PRODUCTION._replace(rows=20_000)))  # compiles
    trial, forests = generated(PRODUCTION), []
    log, rows, model = trained(trial)
    seconds = {
        "read and fit boosted": cpu_seconds(lambda: trained(trial)),
        "predict every arm": cpu_seconds(lambda: model.expected_revenue(rows)),
        "fit rules": cpu_seconds(lambda: fit_rules(log.problem, log.encoding, rows, model, 0)),
        "EconML": cpu_seconds(lambda: forests.append(peers.policy_forest(trial))),
    }
    print(f"CPU seconds: {trial.name}")
    show("", seconds)
    print(f"  EconML takes {seconds['EconML'] / seconds['read and fit boosted']:.0f} times as long")
    forest = trial.unwon(forests[0].predict(matrix(trial.fresh)))
    show("The share left unwon", ours(trial) | {"EconML": forest})


def main(part="", *paths):
    if part != "speed":
        gain(paths)
    if part != "gain":
        speed()


if __name__ == "__main__":
    main(*sys.argv[1:])
