"""The experiments of the two papers, run again and written up as reports."""

from pathlib import Path

from replay.errors import InputError, unknown
from replay.experiments.reproduce import ecolog, mnl_ucb
from replay.experiments.reproduce.findings import Reproduction
from replay.report.document import write_document
from replay.results import storage

EXPERIMENTS = {"mnl-ucb": mnl_ucb.run, "ecolog": ecolog.run}


def reproduce(name: str, folder: Path) -> tuple[Reproduction, Path]:
    """Run one paper's experiments, and write `<name>.html` and `<name>-<table>.parquet`."""
    if name not in EXPERIMENTS:
        raise InputError(unknown("reproduction", name, EXPERIMENTS))
    storage.check_writable(folder)
    done = EXPERIMENTS[name]()
    for kind, table in done.tables.items():
        storage.save_table(folder / f"{name}-{kind}.parquet", table)
    page = folder / f"{name}.html"
    return done, write_document(page, done.title, done.intro, done.page, done.summary)
