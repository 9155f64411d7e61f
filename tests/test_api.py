"""The public signatures are written out for type checkers, so these hold them to their tables."""

import inspect

import pytest

import replay
from replay.log.roles import ROLES
from replay.log.settings import LogSettings
from replay.study.settings import Settings
from tests.evaluation.logs import even_table


@pytest.mark.parametrize(
    "function, keys",
    [(replay.read_log, LogSettings.model_fields), (replay.evaluate, Settings.model_fields)],
)
def test_every_setting_is_a_documented_argument(function, keys):
    arguments = inspect.signature(function).parameters
    assert set(keys) <= set(arguments)
    assert [name for name in arguments if f"    {name}: " not in function.__doc__] == []


def test_every_role_is_a_key_and_a_flag(command):
    printed = command("run", "--help")[1]
    for role in ROLES:
        assert role.name in LogSettings.model_fields
        assert f"--{role.name.replace('_', '-')} " in printed


def test_a_study_file_names_the_reward_model(command, tmp_path):
    even_table([0.1, 0.3], 500).write_parquet(tmp_path / "log.parquet")
    log = '[log]\npath = "log.parquet"\naction = "arm"\noutcome = "click"\npropensity = "p"'
    study = tmp_path / "study.toml"
    flags = "--policy", "uniform", "--method", "dr", "--out", tmp_path / "out"
    study.write_text(f'reward_model = "MNL"\n{log}')
    assert command("run", study, *flags)[0] == 0
    assert replay.Result.load(tmp_path / "out").record.study["reward_model"] == "mnl"
    study.write_text(f'reward_model = "nml"\n{log}')
    assert "no reward model 'nml'" in command("run", study, *flags)[2]
