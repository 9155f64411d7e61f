"""The pages about policies say what the code does."""

import inspect
import re
from pathlib import Path

from replay.policies.baselines import epsilon_greedy
from replay.policies.registry import FAMILIES
from replay.policies.specs import from_spec
from replay.simulation.conformance.checks import CHECKS

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "writing-a-policy.md").read_text(encoding="utf-8")
CATALOGUE = (DOCS / "policies.md").read_text(encoding="utf-8")


def test_the_compiled_example_is_a_short_registered_file():
    source = inspect.getsource(epsilon_greedy)
    assert f"```python\n{source}```" in GUIDE
    assert len(source.splitlines()) < 60


def test_every_policy_and_check_is_listed():
    assert [name for name in FAMILIES if f"`{name}`" not in CATALOGUE] == []
    assert [name for name in CHECKS if f"| `{name}` |" not in GUIDE] == []


def test_the_baselines_defaults_are_as_stated():
    rows = dict(re.findall(r"^\| `([\w-]+)` \| (`\w+=[^|]*) \|", CATALOGUE, flags=re.MULTILINE))
    assert set(rows) == {name for name, family in FAMILIES.items() if family == "baselines"}
    for name, stated in rows.items():
        assert from_spec(f"{name}:{stated.replace('`', '')}").settings == from_spec(name).settings
