"""What an evaluation found."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from replay.policies.trained.policy import TrainedPolicy
from replay.results import storage
from replay.results.record import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Result:
    """What a study found. `record` is its result.json, and `scores` has a row for each score.

    `tables` holds those of these that have something to say:

    - curves: policy, method, round, value, low, high, regret, regret_low, regret_high
    - outcomes: policy, method, outcome, share (the logging policy has method "log")
    - arms: policy, method, arm, share (likewise)
    - differences: policy, other, value, low, high (policy less other)
    - rates: policy, outcome, value, low, high, change, change_low, change_high (from the baseline)
    - segments: column, level, policy, value, low, high (the lift over the baseline)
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
    policy: TrainedPolicy | None = None  # the recommended one, trained on the whole log
    sources: Sequence[Path] = ()  # the files of the policies compared, which a save must spare

    @property
    def winner(self) -> str | None:
        """The name of the policy that is safe to ship and beats every other, if one does."""
        return self.record.winner

    @property
    def recommended(self) -> str | None:
        """The name of the policy that is safe to ship, also when it ties with others."""
        return self.record.verdict.recommended or self.record.winner

    @classmethod
    def load(cls, folder: storage.Location) -> "Result":
        """Open what `save` wrote. It needs neither the log nor a rerun."""
        record, tables, policy = storage.load(folder)
        return cls(record, tables.pop("scores"), tables, policy)

    # The report imports this module, so the methods that draw import it only when called.

    def save(self, folder: storage.Location) -> Path:
        """Write report.html, result.json, tables and policy.npz, all or none. Returns the first."""
        from replay.report.page import report_page

        storage.refuse_replacing(folder, self.sources)
        tables = {"scores": self.scores} | self.tables
        return storage.save(folder, self.record, tables, report_page(self), self.policy)

    def figures(self) -> dict[str, "Figure"]:
        """The report's charts as matplotlib figures, by name."""
        from replay.report.figures import figures

        return figures(self)

    def _repr_html_(self) -> str:
        from replay.report.brief import brief_html

        return brief_html(self)
