"""A result, arranged for drawing: its ranking, its colours and the words for each score."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from replay.checks import Check
from replay.formatting import counted, is_finite
from replay.inference.estimate import LOGGING_POLICY
from replay.report.charts import IntervalPlot, Mark, Reference, interval_plot
from replay.report.glossary import plainly
from replay.report.palette import NEUTRAL, Look, look_of
from replay.report.tables import Cell, estimate_cell
from replay.report.wording import Wording, capital
from replay.results.record import OutcomeFacts, Record
from replay.results.result import Result

Row = dict[str, Any]
_BASES = {"model": "from the model", "approximate": "approximate"}


class View:
    """Policies go by the names that the page shows, such as "always X" for `fixed:arm=X`."""

    def __init__(self, result: Result) -> None:
        self.wording = wording = Wording.of(result)
        self.record, self.policy = _renamed(result.record, wording), result.policy
        names = pl.col("^(policy|other)$").cast(pl.String).replace(wording.names)
        scores = result.scores.filter(pl.col("policy") != LOGGING_POLICY).with_columns(names)
        self.scores: list[Row] = scores.fill_nan(None).to_dicts()
        self._tables = {name: table.with_columns(names) for name, table in result.tables.items()}
        self.specs = {wording.name(spec): spec for spec in result.scores["policy"]}
        self.looks = {name: look_of(self.specs[name]) for name in self.policies}
        self.logger = wording.name(LOGGING_POLICY)
        self.measure, self.rate = capital(wording.measure), bool(wording.rate_of)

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
        revenue, truth = log.revenue, self.record.truth and self.record.truth.baseline
        return Reference(self.logger, revenue.value, revenue.low, revenue.high, truth or None)

    @property
    def baseline(self) -> Reference | None:
        """What gains are measured against. A named one has its own row among the policies."""
        for score in self.ranked:
            if score["policy"] == self.record.verdict.baseline and is_finite(score["value"]):
                return Reference(score["policy"], score["value"])
        return self.logging

    @property
    def baseline_in_words(self) -> str:
        name = self.record.verdict.baseline
        return self.wording.nouns.logging_policy if name == self.logger else f"'{name}'"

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

    def cell(self, *bounded: float | None, signed: bool = False) -> Cell:
        """A score, or a difference of scores if it is signed."""
        return estimate_cell(*bounded, signed=signed, rate=self.rate)

    def plot(self, marks: Sequence[Mark], title: str = "") -> IntervalPlot:
        """Of scores."""
        level = self.baseline
        return interval_plot(marks, self.measure, title=title, reference=level, rate=self.rate)

    def gain_plot(self, marks: Sequence[Mark], title: str) -> IntervalPlot:
        label = f"Difference in {self.wording.measure}" + ", in percentage points" * self.rate
        level = Reference("no difference", 0)
        return interval_plot(
            marks, label, title=title, reference=level, signed=True, rate=self.rate
        )

    def plainly(self, policy: str) -> str:
        facts = (each for each in self.record.policies if each.name == policy)
        words = (plainly(self.specs[policy], each.family) for each in facts)
        return self.wording.say(next(words, ""))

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


def _renamed(record: Record, wording: Wording) -> Record:
    record, name = record.model_copy(deep=True), wording.name
    verdict = record.verdict
    record.winner = record.winner and name(record.winner)
    verdict.recommended = verdict.recommended and name(verdict.recommended)
    verdict.leaders = [name(each) for each in verdict.leaders]
    verdict.as_good = [name(each) for each in verdict.as_good]
    verdict.baseline = name(verdict.baseline)
    for facts in record.policies:
        facts.name = name(facts.name)
    record.checks = [
        replace(
            check, policy=check.policy and name(check.policy), message=wording.say(check.message)
        )
        for check in record.checks
    ]
    return record


def basis(score: Row) -> str:
    """What a score rests on, when that is not the log alone."""
    return _BASES.get(score["basis"], "") if is_finite(score["value"]) else "no estimate"


def span(score: Row) -> str:
    return counted(score["horizon"], "round") if score["horizon"] else ""


def phrase(*parts: str) -> str:
    return ", ".join(part for part in parts if part)
