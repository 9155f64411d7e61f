"""One pass over a log's displays that fills the sums of every policy and method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from replay.arrays import Arrays, Integers
from replay.errors import Unanswerable
from replay.estimators.displays.terms import Logged, Models, Terms, Trial, row_by_row
from replay.estimators.gathering import Progress, levels_of, started
from replay.estimators.method import Method
from replay.inference.breakdown import Breakdown
from replay.log.displays.whole import Displays, displays_in
from replay.log.log import Log
from replay.log.splitting import GROUPS, group_of
from replay.model.reader import piece_rows
from replay.policies.contract import Frozen
from replay.policies.ranking.ranker import law_of


@dataclass(eq=False)
class Tally:
    """What one method has gathered for one policy."""

    method: Method
    progress: Progress
    extra: Arrays

    @staticmethod
    def started(
        log: Log, policy: Frozen, method: Method, breakdowns: Sequence[Breakdown]
    ) -> "Tally":
        length = len(log.positions)
        extra = {
            "by position": np.zeros((3, length)),  # u, uw and its square
            "slopes": np.zeros(length),
            "tilted": np.zeros((len(log.problem.outcomes), GROUPS)),  # what uw gains, by outcome
            "truth": np.zeros(1),
        }
        return Tally(method, started(log, policy, [method], breakdowns), extra)

    def arrays(self) -> Arrays:
        return self.progress.arrays() | self.extra

    def absorb(self, arrays: Arrays) -> None:
        self.progress.absorb(arrays)
        self.extra = {name: total + arrays[name] for name, total in self.extra.items()}

    def add(self, displays: Displays, levels: Integers, terms: Terms) -> None:
        rows, sums = displays.rows, self.progress.sums
        w, q, d = (None if each is None else displays.flat(each) for each in terms[:3])
        assert w is not None
        sums.add(rows, w, q, d)
        if len(levels):
            sums.add_levels(rows, levels, w, q, d)
        u, weight = displays.tops.weight, terms.w * displays.present
        self.extra["by position"] += u @ displays.present, u @ weight, (u * u) @ (weight * weight)
        if terms.slopes is not None:
            self.extra["slopes"] += terms.slopes
        if terms.tilt is not None:
            reacted = np.flatnonzero(rows.outcome)
            gain = (rows.weight * w * (displays.flat(terms.tilt) - 1))[reacted]
            group = group_of(rows.unit[reacted])
            np.add.at(self.extra["tilted"], (rows.outcome[reacted], group), gain)
            np.add.at(self.extra["tilted"][0], group, -gain)


@dataclass(frozen=True, eq=False)
class Pass:
    models: Models
    breakdowns: Sequence[Breakdown]
    seed: int
    truth: Any = None  # of a generated log: its `earned(law, displays)` is by row

    def gather(
        self, log: Log, work: Sequence[tuple[Frozen, Sequence[Method]]]
    ) -> list[list[Tally]]:
        """For each policy, which must be prepared, and each of its methods."""
        assert log.layout
        tallies = [
            [Tally.started(log, policy, method, self.breakdowns) for method in methods]
            for policy, methods in work
        ]
        readers = [*(p for p, _ in work), *self.breakdowns, self.models.reader, self.models.reward]
        columns = [name for each in readers for name in getattr(each, "columns", ())]
        columns = list(dict.fromkeys(filter(None, [*columns, log.layout.marginals])))
        for displays in displays_in(log.batches(columns), len(log.positions), piece_rows(log)):
            logged = Logged(log, displays, self.models, self.seed)
            # Weights span a display, so all its rows go to its top row's level.
            levels = levels_of(displays.tops, self.breakdowns).repeat(displays.sizes, axis=1)
            for own in tallies:
                self._add([each for each in own if not each.progress.refusal], logged, levels)
        return tallies

    def _add(self, tallies: list[Tally], logged: Logged, levels: Integers) -> None:
        log, displays, trial = logged.log, logged.displays, None
        for tally in tallies:
            try:
                policy = tally.progress.policy
                trial = trial or Trial(logged, law_of(policy, log.problem, displays, not log.ranks))
                tally.add(displays, levels, (tally.method.weigh or row_by_row)(trial))
            except Unanswerable as reason:
                tally.progress.refusal = str(reason)
        if self.truth and trial:
            earned = self.truth.earned(trial.law, displays) @ displays.rows.weight
            for tally in tallies:
                tally.extra["truth"] += earned
