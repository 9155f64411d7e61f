"""The layout of a stored result: result.json and its Parquet tables."""

from typing import Any

import polars as pl
from pydantic import BaseModel, field_validator

from replay.checks import Check
from replay.inference.verdict import Bounded, Verdict

FORMAT = 1

SCORES: dict[str, Any] = {
    "policy": pl.String,
    "method": pl.String,
    "horizon": pl.Int64,  # null for a frozen policy scored on the whole log
    "value": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
    "headline": pl.Boolean,  # the one score of this policy that the ranking uses
    "basis": pl.String,  # log, approximate or model
    "last_value": pl.Float64,  # a learner's final fifth
    "last_low": pl.Float64,
    "last_high": pl.Float64,
    "regret": pl.Float64,
    "regret_low": pl.Float64,
    "regret_high": pl.Float64,
    "truth": pl.Float64,  # known for generated logs only
    "runs": pl.Int64,
    "rows_kept": pl.Float64,
    "positives_kept": pl.Float64,
    "effective_rows": pl.Float64,
    "note": pl.String,
}


class OutcomeFacts(BaseModel):
    label: str
    revenue: float
    rows: int


class LogFacts(BaseModel):
    prices_vary: bool = False  # so that each outcome's revenue is a mean
    source: str
    fingerprint: str
    rows: int
    arms: int
    outcomes: list[OutcomeFacts]
    context: list[str]
    propensity: str  # column, uniform, by-arm, estimate or none
    revenue: Bounded  # per row, under the logging policy


class PolicyFacts(BaseModel):
    name: str
    family: str
    learns: bool
    sees_context: bool
    settings: dict[str, Any]  # defaults included, so `constants` says which ran
    description: list[str] = []  # of what it does, trained on the whole log


class Truth(BaseModel):
    """Revenue per row, known for a generated log."""

    saved: float  # under the policy that is handed over
    baseline: float


class Nouns(BaseModel):
    """A study's own words, which the report uses in place of ours."""

    row: str = "row"
    rows: str = ""  # where it is not `row` with an s
    arm: str = "arm"
    arms: str = ""
    verb: str = "show"  # what is done with an arm
    revenue: str = ""  # by default "revenue", or the rate of an outcome that is worth 1
    logging_policy: str = "the logging policy"


class Record(BaseModel):
    """Everything in result.json but the scores."""

    title: str
    winner: str | None
    verdict: Verdict
    policies: list[PolicyFacts]
    checks: list[Check] = []
    log: LogFacts | None = None  # None for a simulated instance
    model: dict[str, float | int | str | None] = {}  # the fit's figures, by readable name
    study: dict[str, Any] = {}  # the settings, as in a study file
    command: str | None = None  # remakes the result
    versions: dict[str, str] = {}
    truth: Truth | None = None

    @field_validator("study")
    @classmethod
    def _without_the_query(cls, study: dict[str, Any]) -> dict[str, Any]:
        """Its text may hold a salt or a password, and results are passed around."""
        if isinstance(log := study.get("log"), dict) and log.get("query"):
            return study | {"log": log | {"query": "(not kept)"}}
        return study
