"""What an evaluation found."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from replay.results import storage
from replay.results.record import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Result:
    """`tables` holds those of these that have something to say:

    - curves: policy, method, round, value, low, high, regret, regret_low, regret_high
    - outcomes: policy, method, outcome, share (the logging policy has method "log")
    - arms: policy, method, arm, share (likewise)
    - differences: policy, other, value, low, high (policy less other)
    - sensitivity: outcome, revenue, policy, value (as one outcome's revenue changes)
    - search: policy, simulated, low, high, chosen (the candidates of `tune`)
    - costs: policy, microseconds_per_round
    - coefficients: arm, outcome, feature, coefficient, stderr (arm is null when shared)
    - calibration: by ("outcome" or "arm"), outcome, group, rows, predicted, observed, low, high
    - fidelity: policy, horizon, simulated, replayed, difference, low, high, agrees
    """

    record: Record
    scores: pl.DataFrame
    tables: dict[str, pl.DataFrame]

    @property
    def winner(self) -> str | None:
        return self.record.winner

    @classmethod
    def load(cls, folder: storage.Location) -> "Result":
        """Open what `save` wrote. It needs neither the log nor a rerun."""
        record, tables = storage.load(folder)
        return cls(record, tables.pop("scores"), tables)

    # The report imports this module, so the methods that draw import it only when called.

    def save(self, folder: storage.Location) -> Path:
        """Write report.html, result.json and the tables, all or none; return the report's path."""
        from replay.report.page import report_page

        tables = {"scores": self.scores} | self.tables
        return storage.save(folder, self.record, tables, report_page(self))

    def figures(self) -> dict[str, "Figure"]:
        """The report's charts as matplotlib figures, by name."""
        from replay.report.figures import figures

        return figures(self)

    def _repr_html_(self) -> str:
        from replay.report.brief import brief_html

        return brief_html(self)
