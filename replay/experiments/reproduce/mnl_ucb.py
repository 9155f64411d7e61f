"""The three experiments in section 4 of Amani and Thrampoulidis (2021), with controls."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.optimize import brentq

from replay.arrays import Floats
from replay.experiments.reproduce.findings import Finding, Reproduction, all_positive
from replay.experiments.reproduce.trials import final_tables, finals, regret_plot, regrets
from replay.model.constants import norm_bound, paper_curvature
from replay.report.document import Section
from replay.runtime.tasks import generator
from replay.simulation.environment import Environment
from replay.simulation.instance import Instance

OUTCOMES, KAPPAS = (1, 2, 3), (30, 60, 100)
INTRO = """\
Amani and Thrampoulidis, "UCB-based Algorithms for Multinomial Logistic Regression Bandits" (2021),
section 4. Each of {runs} runs generates 20 arms from N(0, I) in two dimensions and K blocks of
theta from N(0, I / K). Revenues are 1 to K, the horizon is {horizon:,}, delta is 0.01, and kappa
and L are the paper's upper bounds. Bands are one standard deviation over the runs.

The paper states neither S nor lambda for its experiments, so its figures cannot be matched number
for number. Here S is the true norm of theta and lambda is Theorem 2's K d ln T. Nothing is tuned.
"""


def run(runs: int = 20, horizon: int = 1000) -> Reproduction:
    table = pl.concat(
        regrets(experiment, environment, specs, horizon, number)
        for number in range(runs)
        for experiment, environment, specs in _trials(number)
    )
    intro = INTRO.format(runs=runs, horizon=horizon)
    title = "MNL-UCB: the claims, tested"
    return Reproduction(title, intro, _findings(table), _sections(table), {"regret": table})


def reach_for(kappa: float) -> float:
    """The S X at which eq. 26 bounds kappa by this, for K = 2."""
    return float(brentq(lambda reach: paper_curvature(2, reach).kappa - kappa, 0, 10))


def _drawn(number: int, outcomes: int, kappa: float | None = None) -> Instance:
    rng = generator(0, "mnl-ucb instance", number)
    arms, theta = rng.normal(size=(20, 2)), rng.normal(size=(outcomes, 2)) / np.sqrt(outcomes)
    if kappa:
        theta *= reach_for(kappa) / (norm_bound(theta) * np.linalg.norm(arms, axis=1).max())
    return Instance(arms, theta, np.arange(1, outcomes + 1))


def _paper(instance: Instance, name: str = "mnl-ucb") -> str:
    return f"{name}:constants=paper,delta=0.01,norm_bound={norm_bound(instance.theta)!r}"


def _trials(number: int) -> Iterator[tuple[str, Environment, dict[str, str]]]:
    for outcomes in OUTCOMES:
        instance, label = _drawn(number, outcomes), f"K = {outcomes}"
        specs = {label: _paper(instance), f"uniform, {label}": "uniform"}
        yield "outcomes", instance.environment, specs
        yield "practical", instance.environment, {f"practical, {label}": "mnl-ucb"}
    instances = {f"kappa = {kappa}": _drawn(number, 2, kappa) for kappa in KAPPAS}
    for label, instance in instances.items():
        yield (
            "kappa",
            instance.environment,
            {label: _paper(instance), f"uniform, {label}": "uniform"},
        )
    first = instances[f"kappa = {KAPPAS[0]}"]
    yield (
        "told",
        first.environment,
        {f"told {label}": _paper(each) for label, each in instances.items()},
    )
    bonuses = {
        "eq. 22": _paper(first),
        "eq. 24": _paper(first, "mnl-ucb-loose"),
        "eq. 24, radius tripled": _paper(first, "mnl-ucb-loose") + ",exploration=3",
        "eq. 22, tight kappa and L": _paper(first) + ",curvature=tight",
        "eq. 24, tight kappa and L": _paper(first, "mnl-ucb-loose") + ",curvature=tight",
        "practical": "mnl-ucb",
        "uniform": "uniform",
    }
    yield "bonus", first.environment, bonuses


def _rises(claim: str, values: Mapping[str, Floats]) -> Finding:
    steps = {f"{b} less {a}": values[b] - values[a] for a, b in pairwise(values)}
    return all_positive(claim, steps)


def _findings(table: pl.DataFrame) -> list[Finding]:
    findings = []
    for experiment, symbol, figure in (("outcomes", "K", "1a"), ("kappa", "kappa", "1b")):
        final = finals(table, experiment)
        regret = {label: each for label, each in final.items() if label.startswith(symbol)}
        shares = {label: each / final[f"uniform, {label}"] for label, each in regret.items()}
        findings += [
            _rises(f"Figure {figure}: regret grows with {symbol}", regret),
            _rises(f"Control: it grows with {symbol} as a share of uniform choice's too", shares),
        ]
    claim = "Control: on one instance, regret grows with the kappa that the policy is told"
    findings.append(_rises(claim, finals(table, "told")))
    bonus, by_k = finals(table, "bonus"), finals(table, "outcomes")
    for label, claim in (
        ("eq. 24", "Figure 1c: eq. 24, with a radius derived here, has more regret than eq. 22"),
        ("eq. 24, radius tripled", "Control: with that radius tripled, eq. 24 has more regret"),
    ):
        gap = bonus[label] - bonus["eq. 22"]
        findings.append(all_positive(claim, {f"{label} less eq. 22": gap}))
    gains = {
        f"uniform less K = {k}": by_k[f"uniform, K = {k}"] - by_k[f"K = {k}"] for k in OUTCOMES
    }
    findings.append(all_positive("Control: Figure 1a's policy beats uniform choice", gains))
    return findings


def _sections(table: pl.DataFrame) -> list[Section]:
    def section(title: str, text: str, **experiments: str) -> Section:
        tables = final_tables(table, experiments)
        return Section(
            title, text, tables, [regret_plot(table, *each) for each in experiments.items()]
        )

    reaches = ", ".join(f"{reach_for(kappa):.2f}" for kappa in KAPPAS)
    return [
        section(
            "Regret by K (Figure 1a)",
            "Revenues grow with K, so even a policy that learns nothing can show this trend. "
            "Uniform choice is the control.",
            outcomes="The paper's constants",
            practical="Practical constants, on the same instances",
        ),
        section(
            "Regret by kappa (Figure 1b)",
            f"With K = 2, these bounds on kappa mean S X = {reaches}, less than the stated "
            "distributions give, so theta is scaled to match. A longer theta also widens the gaps "
            "between arms. The second chart keeps the first instance, and changes only the S, and "
            "so the kappa, that the policy is told.",
            kappa="Theta scaled to each kappa",
            told="One instance",
        ),
        section(
            "Two bonuses (Figure 1c)",
            "K = 2 and kappa = 30. The paper gives eq. 24's radius gamma_t only in its appendix. "
            "The valid radius used here was derived instead, and may be smaller than the paper's, "
            "so it is also run at three times the size.",
            bonus="",
        ),
    ]
