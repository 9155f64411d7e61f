import os
from pathlib import Path

import pytest
from hypothesis import settings

from replay.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real logs and reference values."""
    folder = os.environ.get("REPLAY_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("REPLAY_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture
def command(capsys):
    """Runs `replay ...` in this process, and returns its status, output and error output."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
