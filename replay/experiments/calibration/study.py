"""The whole calibration study, and its page."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import polars as pl
from rich.progress import track

from replay.errors import InputError
from replay.experiments.calibration.case import Case
from replay.experiments.calibration.cases import all_cases
from replay.experiments.calibration.scenarios import GRID, VERDICTS
from replay.experiments.calibration.trials import measure_scores, measure_verdicts
from replay.report.document import Section, write_document
from replay.report.tables import table_of
from replay.results import storage

_ENOUGH_POSITIVES = 100
_TABLES = ("scores", "verdicts", "cases")
_UNBIASED = ("replay", "ips", "dr", "sndr")


def run_calibration(
    logs: int, case_logs: int, seed: int, workers: int | None, only: str = ""
) -> list[pl.DataFrame]:
    """The scores, the verdicts and the cases, for the kinds of log whose names hold `only`."""
    parts: list[tuple[Any, Sequence[Any], int]] = [
        (measure_scores, GRID, logs),
        (measure_verdicts, VERDICTS, logs),
        (Case.measure, all_cases(), case_logs),
    ]
    # Processes, as these small logs spend most of their time in Python.
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        jobs = [
            [pool.submit(measure, each, count, seed) for each in kinds if only in each.name]
            for measure, kinds, count in parts
        ]
        for job in track([job for part in jobs for job in part], "Calibrating", transient=True):
            job.result()
    rows = ([row for job in part for row in job.result()] for part in jobs)
    return [pl.DataFrame(each, infer_schema_length=None) for each in rows]


def by_method(scores: pl.DataFrame) -> pl.DataFrame:
    learns = pl.col("policy").str.contains("^(uniform|fixed)").not_()
    enough = pl.col("positives kept") >= _ENOUGH_POSITIVES
    kind = pl.when(learns).then(pl.lit("learning")).otherwise(pl.lit("frozen")).alias("policies")
    return scores.group_by("method", kind, maintain_order=True).agg(
        pl.len().alias("cells"),
        pl.min("coverage").alias("lowest coverage"),
        pl.mean("coverage").alias("mean coverage"),
        pl.col("width over need").filter(enough).max().alias("most width over need"),
        pl.col("error over one pass").cast(pl.Float64).log().mean().exp(),
    )


def save_figures(tables: Sequence[pl.DataFrame], page: Path) -> None:
    """Beside the page, which can then be redrawn without the study."""
    for file, table in zip(_files(page), tables, strict=True):
        storage.save_table(file, table)


def saved_figures(page: Path) -> list[pl.DataFrame]:
    for file in (file for file in _files(page) if not file.is_file()):
        raise InputError(f"There is no '{file}' to redraw from. Run the study without --redraw.")
    return [pl.read_parquet(file) for file in _files(page)]


def _files(page: Path) -> list[Path]:
    return [page.expanduser().with_name(f"{page.stem}-{name}.parquet") for name in _TABLES]


def _finding(scores: pl.DataFrame, named: pl.DataFrame, cases: pl.DataFrame) -> str:
    coverage = scores.filter(pl.col("method").is_in(_UNBIASED))["coverage"].to_numpy()
    false = named.filter(pl.col("named the best").is_null())["named a winner"].to_numpy()
    met = cases["met"].drop_nulls()
    return (
        f"The 95% intervals of the unbiased methods held the truth in {coverage.mean():.1%} of "
        f"generated logs, and in {coverage.min():.1%} at worst. Where all arms were equal, a "
        f"winner was named in at most {false.max():.1%}. On messy logs, the advice met "
        f"{met.sum()} of {len(met)} targets."
    )


def write_calibration(
    scores: pl.DataFrame, named: pl.DataFrame, cases: pl.DataFrame, page: Path
) -> None:
    logs = scores.select(pl.max("answered")).item()
    sections = [
        Section(
            "Each method",
            "A cell is one policy on one kind of log. Coverage is the share of logs whose 95% "
            "interval holds the truth. Width over need is the mean width over 3.92 true standard "
            f"deviations, in cells that keep at least {_ENOUGH_POSITIVES} positive outcomes. Error "
            "over one pass compares with a single rejection-sampled history to the same horizon, "
            "by geometric mean.",
            by_method(scores),
        ),
        Section(
            "The verdict",
            "Six policies are compared on each log. Where all arms are equal, any winner is false.",
            named,
        ),
        Section(
            "The advice on messy logs",
            "Each figure is a mean over the logs of one case. For a yes or no, that is a share. "
            "Missed targets come first.",
            cases.sort(pl.col("met").cast(pl.Boolean).fill_null(True), maintain_order=True),
        ),
    ]
    cells = [
        table_of(cell.drop("logs like").to_dicts(), str(name))
        for (name,), cell in scores.group_by("logs like", maintain_order=True)
    ]
    text = "Error is the root mean square distance from the truth."
    sections.append(Section("Each kind of log", text, cells))
    intro = (
        f"Each method was run on {logs:,} generated logs of each kind. The truth is what a policy "
        "earns online, to the same horizon, in the environment that made the logs. "
        f"The unbiased methods are {', '.join(_UNBIASED)}. "
        f"To remake this page, run: replay calibrate --logs {logs}"
    )
    write_document(page, "Calibration study", intro, sections, _finding(scores, named, cases))
