"""A result, arranged for drawing: its ranking, its colours and the words for each score."""

from functools import cached_property
from typing import Any

import polars as pl

from replay.checks import Check
from replay.formatting import counted, is_finite
from replay.inference.estimate import LOGGING_POLICY
from replay.report.charts import Mark, Reference
from replay.report.palette import NEUTRAL, Look, Palette, palette
from replay.report.tables import Cell
from replay.results.record import OutcomeFacts
from replay.results.result import Result

Row = dict[str, Any]
REVENUE = "Revenue per row"
_BASES = {"model": "from the model", "approximate": "approximate"}


class View:
    def __init__(self, result: Result, looks: Palette | None = None) -> None:
        self.record = result.record
        scores = result.scores.filter(pl.col("policy") != LOGGING_POLICY)
        self.scores: list[Row] = scores.fill_nan(None).to_dicts()
        self._tables = result.tables
        self.looks = looks or palette(self.policies)

    @cached_property
    def ranked(self) -> list[Row]:
        """Each policy's headline score, best first, and those from the log alone before others."""
        chosen: dict[str, Row] = {}
        for score in self.scores:
            if score["headline"] or score["policy"] not in chosen:
                chosen[score["policy"]] = score
        return sorted(
            chosen.values(),
            key=lambda score: (
                (score["basis"] in _BASES, -score["value"]) if is_finite(score["value"]) else (2, 0)
            ),
        )

    @property
    def policies(self) -> list[str]:
        return [score["policy"] for score in self.ranked]

    @property
    def logging(self) -> Reference | None:
        if (log := self.record.log) is None:
            return None
        return Reference(LOGGING_POLICY, log.revenue.value, log.revenue.low, log.revenue.high)

    @property
    def outcomes(self) -> list[OutcomeFacts]:
        return self.record.log.outcomes if self.record.log else []

    @property
    def limits(self) -> list[Check]:
        """The checks that did not pass: the log's failures first, then those on a leader."""
        leading = (None, *self.record.verdict.leaders)
        return sorted(
            (check for check in self.record.checks if check.status != "pass"),
            key=lambda check: (
                check.about == "model",
                check.status != "fail",
                check.policy not in leading,
            ),
        )

    def table(self, name: str) -> pl.DataFrame | None:
        """A table with rows in it, in the order of the ranking if it is about policies."""
        table = self._tables.get(name)
        if table is None or table.is_empty():
            return None
        table = table.fill_nan(None)
        if "policy" not in table:
            return table
        places = {policy: place for place, policy in enumerate(self.policies)}
        place = pl.col("policy").replace_strict(places, default=len(places), return_dtype=pl.Int64)
        return table.sort(place, maintain_order=True)

    def look(self, policy: str) -> Look:
        return self.looks.get(policy, NEUTRAL)

    def name_cell(self, policy: str, detail: str = "") -> Cell:
        return Cell(policy, look=self.look(policy), detail=detail)

    def constants(self, policy: str) -> str:
        """Which constants a published policy ran with; empty for the others."""
        for facts in self.record.policies:
            if facts.name == policy and "constants" in facts.settings:
                return f"{facts.settings['constants']} constants"
        return ""

    def mark(self, score: Row, label: str, detail: str, group: str = "") -> Mark:
        return Mark(
            label,
            score["value"],
            score["low"],
            score["high"],
            self.look(score["policy"]),
            detail,
            score["truth"],
            hollow=score["basis"] in _BASES and self.record.log is not None,
            group=group,
        )


def basis(score: Row) -> str:
    """What a score rests on, when that is not the log alone."""
    return _BASES.get(score["basis"], "") if is_finite(score["value"]) else "no estimate"


def span(score: Row) -> str:
    return counted(score["horizon"], "round") if score["horizon"] else ""


def phrase(*parts: str) -> str:
    return ", ".join(part for part in parts if part)
