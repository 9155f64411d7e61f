"""Every built-in policy. `mnl-ucb` in family `multinomial` is `multinomial/mnl_ucb.py`.

The module defines POLICY, an Algorithm or a Frozen class. Its docstring's first line describes it.
"""

from importlib import import_module
from types import ModuleType

FAMILIES = {
    "mnl-ucb": "multinomial",
    "mnl-ucb-loose": "multinomial",
    "mnl-ucb-improved": "multinomial",
    "oful-mlogb": "multinomial",
    "mnl-thompson": "multinomial",
    "mnl-bayes": "multinomial",
    "ofu-ecolog": "logistic",
    "ada-ofu-ecolog": "logistic",
    "ts-ecolog": "logistic",
    "glm-ucb": "logistic",
    "gloc": "logistic",
    "ol2m": "logistic",
    "logistic-ucb1": "logistic",
    "ofulog-r": "logistic",
    "ofuglb": "logistic",
    "epsilon-greedy": "baselines",
    "ucb1": "baselines",
    "thompson": "baselines",
    "greedy": "baselines",
    "linucb": "baselines",
    "lints": "baselines",
    "squarecb": "baselines",
    "boosted": "trained",
    "rules": "trained",
    "best-arm": "trained",
    "uniform": "frozen",
    "fixed": "frozen",
    "column": "frozen",
    "table": "frozen",
    "trained": "frozen",
    "saved": "frozen",
    "ranking": "frozen",
}
OWN_CODE = "python"  # begins a spec that only the command line takes


def name_in(spec: str) -> str:
    return spec.partition(":")[0].strip().lower()


def family_of(spec: str) -> str:
    return FAMILIES.get(name_in(spec), "your own")


def module_of(name: str) -> ModuleType:
    return import_module(f"replay.policies.{FAMILIES[name]}.{name.replace('-', '_')}")
