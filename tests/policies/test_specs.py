import pickle
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replay.errors import InputError
from replay.policies.baselines import linucb
from replay.policies.registry import FAMILIES
from replay.policies.specs import as_policies, as_policy, from_spec

SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "constants": st.sampled_from(["paper", "practical"]),
        "norm_bound": st.floats(1e-9, 1e9),
        "delta": st.floats(1e-9, 0.999),
        "exploration": st.floats(0, 1e9),
        "warmup": st.integers(0, 10**12),
    },
)
SPACE = st.sampled_from(["", " ", "  ", "\t"])


@given(SETTINGS, st.data())
def test_settings_survive_any_order_spacing_and_case(settings, data):
    def loosely(word):
        return (
            data.draw(SPACE) + data.draw(st.sampled_from([word, word.upper()])) + data.draw(SPACE)
        )

    items = [f"{loosely(key)}={data.draw(SPACE)}{value}" for key, value in settings.items()]
    spec = f"{loosely('ofu-ecolog')}:{','.join(data.draw(st.permutations(items)))}"
    policy = from_spec(spec)
    assert policy.settings == from_spec("ofu-ecolog").settings | settings
    assert policy.name == spec


PIECES = [
    "epsilon",
    "delta",
    "arm",
    "policy",
    "linucb",
    "=",
    ",",
    ":",
    " ",
    "nan",
    "-1",
    "0.5",
    "(",
]


@given(
    st.sampled_from(["epsilon-greedy", "gloc", "uniform", "fixed", "trained", ""]),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8),
)
def test_any_text_gives_a_policy_or_an_input_error(name, pieces):
    spec = f"{name}:{''.join(pieces)}"
    try:
        assert from_spec(spec).name == spec
    except InputError as error:
        assert f"'{spec}'" in str(error) or "There is no policy" in str(error)


@given(st.text("ab ,:=é;'", min_size=1).map(str.strip).filter(bool))
def test_an_arm_id_may_hold_any_punctuation(arm):
    assert from_spec(f"fixed:arm={arm}").arm == arm


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("epsilon_greedy", "Did you mean 'epsilon-greedy'"),
        ("epsilon-greedy:0.1", "cannot read '0.1'. It takes 'epsilon'"),
        ("epsilon-greedy:epsilom=0.1", "no setting 'epsilom'. Did you mean 'epsilon'"),
        ("gloc:delta=0.1,exploraton=2", "no setting 'exploraton'. Did you mean 'exploration'"),
        ("epsilon-greedy:epsilon=10", "epsilon=10: .* less than or equal to 1"),
        ("epsilon-greedy:epsilon=nan", "epsilon=nan"),
        ("epsilon-greedy:epsilon=0,1", "epsilon=0,1: .* number"),
        ("linucb:exploration=inf", "finite"),
        ("gloc:delta=0.1,delta=0.2", "'delta' is given twice"),
        ("gloc:constants=theory", "'paper' or 'practical'"),
        ("uniform:epsilon=1", "takes no settings"),
        ("fixed", "'arm' is missing"),
        (dict, r"Pass an object, dict\(\)"),
        ([3], "not a policy"),
        ([], "empty"),
        (["thompson", "thompson"], "Two policies are called 'thompson'"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(InputError, match=message):
        as_policies(given)


def test_one_policy_needs_no_list_even_if_it_is_iterable():
    class Table(dict):
        choose = update = None

    assert [each.name for each in as_policies(Table(a=1))] == ["Table"]
    assert [each.name for each in as_policies("thompson")] == ["thompson"]
    mine = as_policy(replace(linucb.POLICY, name="mine"))
    assert (mine.name, mine.settings) == ("mine", as_policy("linucb").settings)


def test_a_learner_can_be_sent_to_another_process():
    policy = as_policy("linucb:exploration=3")
    assert vars(pickle.loads(pickle.dumps(policy))) == vars(policy)


def test_the_command_lists_every_policy(command):
    status, out, _ = command("policies")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines() if line.startswith("  ")] == list(FAMILIES)


def test_the_command_describes_one_policy(command):
    lines = [" ".join(line.split()) for line in command("policies", "gloc")[1].splitlines()]
    assert {"constants practical (paper or practical)", "norm_bound optional"} <= set(lines)
    assert "required" in command("policies", "fixed")[1]
    status, _, error = command("policies", "glock")
    assert status == 2 and "Did you mean 'gloc'" in error
