"""The comparison on the poster of Faury et al. (2022): regret, and cost per round."""

from dataclasses import replace

import numpy as np
import polars as pl

from replay.experiments.reproduce.findings import FAILS, HOLDS, Finding, Reproduction, all_positive
from replay.experiments.reproduce.trials import final_tables, finals, one_run, regret_plot, regrets
from replay.log.batch import offers
from replay.log.features import shared_features
from replay.report import charts
from replay.report.document import Section
from replay.runtime.tasks import generator
from replay.simulation.environment import Environment
from replay.simulation.instance import Instance

NORM, NORM_BOUND = 3, 4
SIZES = {2: 20, 10: 50}  # arms, by dimension
KAPPA_BOUND = ("glm-ucb", "gloc", "ol2m")  # their regret bounds are proportional to kappa
POLICIES = (*KAPPA_BOUND, "ofulog-r", "ofu-ecolog", "ada-ofu-ecolog")
GROWTH = 2  # a cost that multiplies by more, over a horizon 16 times as long, grows with t
INTRO = """\
Faury, Abeille, Jun and Calauzènes, "Jointly Efficient and Optimal Algorithms for Logistic Bandits"
(2022), from the table on its poster. The poster's text gives no settings for its simulations, so
these are generated here: each of {runs} runs draws arms uniformly from the unit ball and a theta of
norm 3, with S = 4, delta = 0.05 and a horizon of {horizon:,}. Bands are one standard deviation.

The policies are this package's, written from formulas. Several of their published constants are
unverified against the papers, and the authors' own code uses other ones. The
findings read the table's order of regret bounds as an order of regret at this horizon. They use
constants=paper, and nothing is tuned.
"""


def run(runs: int = 10, horizon: int = 2000) -> Reproduction:
    table = pl.concat(
        regrets(f"d = {d}, {constants}", _drawn(number, d), _specs(constants), horizon, number)
        for d in SIZES
        for constants in ("paper", "practical")
        for number in range(runs)
    )
    costs = _costs(horizon)
    findings = [*_regret_findings(table), *_cost_findings(costs)]
    sections = [*(_regret_section(table, d) for d in SIZES), _cost_section(costs)]
    title, intro = "Logistic bandits: the claims, tested", INTRO.format(runs=runs, horizon=horizon)
    return Reproduction(title, intro, findings, sections, {"regret": table, "costs": costs})


def _specs(constants: str) -> dict[str, str]:
    settings = f":constants=paper,norm_bound={NORM_BOUND}" if constants == "paper" else ""
    return {name: name + settings for name in POLICIES} | {"uniform": "uniform"}


def _drawn(number: int, d: int) -> Environment:
    rng = generator(0, "ecolog instance", d, number)
    arms, theta = rng.normal(size=(SIZES[d], d)), rng.normal(size=d)
    arms *= rng.random((len(arms), 1)) ** (1 / d) / np.linalg.norm(arms, axis=1, keepdims=True)
    return Instance(arms, NORM * theta / np.linalg.norm(theta), [1]).environment


def _moving() -> Environment:
    """The first instance with d = 2, times [1, a context], so that no feature vector repeats."""
    fixed = _drawn(0, 2)
    features = shared_features(fixed.problem.features.arm_features / np.sqrt(2), 1)
    problem = replace(fixed.problem, features=features, context_names=("context",))
    theta = fixed.theta[:, :, features.arm_column] / np.sqrt(2)
    return Environment(problem, theta, lambda rows, rng: offers(rng.uniform(-1, 1, (rows, 1))))


def _costs(longest: int) -> pl.DataFrame:
    """The least of three timings, as other work on the machine can only add to one."""
    specs = [_specs("paper")[name] for name in POLICIES]
    rows = [
        (arms, name, horizon, 1e6 * (estimate.seconds_per_round or 0))
        for arms, environment in (("fixed", _drawn(0, 2)), ("changing", _moving()))
        for horizon in (longest // 16, longest // 4, longest)
        for _ in range(3)
        for name, estimate in zip(POLICIES, one_run(environment, specs, horizon, 0), strict=True)
    ]
    table = pl.DataFrame(rows, ["arms", "policy", "horizon", "microseconds"], orient="row")
    return table.group_by("arms", "policy", "horizon", maintain_order=True).min()


def _regret_findings(table: pl.DataFrame) -> list[Finding]:
    findings = []
    for d in SIZES:
        final = finals(table, f"d = {d}, paper")
        for name in ("ada-ofu-ecolog", "ofu-ecolog", "ofulog-r"):
            gaps = {f"{rival} less {name}": final[rival] - final[name] for rival in KAPPA_BOUND}
            claim = f"d = {d}: {name} has less regret than the policies whose bounds hold kappa"
            findings.append(all_positive(claim, gaps))
    return findings


def _cost_findings(costs: pl.DataFrame) -> list[Finding]:
    changing = costs.filter(arms="changing").sort("horizon")
    times = {name: changing.filter(policy=name)["microseconds"] for name in POLICIES}
    findings = []
    for name, each in times.items():
        grows = name in ("glm-ucb", "ofulog-r")
        claim = f"A round of {name} costs {'more' if grows else 'no more'} as t grows"
        verdict = HOLDS if (each[-1] > GROWTH * each[0]) == grows else FAILS
        evidence = f"{each[0]:.3g} microseconds, then {each[-1]:.3g} over 16 times the horizon"
        findings.append(Finding(claim, verdict, evidence))
    return findings


def _regret_section(table: pl.DataFrame, d: int) -> Section:
    paper, practical = f"d = {d}, paper", f"d = {d}, practical"
    return Section(
        f"Regret with d = {d} and {SIZES[d]} arms",
        "First with the papers' constants, and then with the practical ones that are the default. "
        "The poster's regret bounds are orders of growth, which a finite horizon need not show.",
        final_tables(table, {paper: "The papers' constants", practical: "Practical constants"}),
        [
            regret_plot(table, paper, "The papers' constants"),
            regret_plot(table, practical, "Practical constants"),
        ],
    )


def _cost_section(costs: pl.DataFrame) -> Section:
    plots = [
        charts.curve_plot(
            rows,
            "Horizon",
            "Microseconds a round",
            x="horizon",
            y="microseconds",
            band=None,
            title=f"With {arms} arms",
            log_x=True,
            log_y=True,
        )
        for (arms,), rows in costs.group_by("arms", maintain_order=True)
    ]
    text = (
        "Mean CPU time of a round on one thread of the machine that made this report, with 20 arms "
        "and the papers' constants. The findings use arms that change every round, and say that a "
        f"cost grows when it multiplies by more than {GROWTH}.\n\n"
        "The poster's O(t) costs are those of a refit on every round's row. With fixed arms, this "
        "package refits on counts instead. With changing arms, it refits GLM-UCB each time its "
        "history has grown by a third, which keeps the mean cost level."
    )
    return Section("Cost per round", text, costs.pivot("arms", values="microseconds"), plots)
