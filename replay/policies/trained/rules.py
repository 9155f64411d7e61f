"""A few readable rules: the best tree of two questions, by exact search."""

from dataclasses import dataclass

from replay.arrays import Integers
from replay.log.batch import Batch
from replay.model.rule_tree import RuleTree, fit_rules
from replay.policies.trained.boosted import HighestRevenue
from replay.policies.trainer import Chooser, Trainer, TrainingSet, highest, penalised


@dataclass(frozen=True, eq=False)
class FollowedRules:
    tree: RuleTree

    @property
    def columns(self) -> tuple[str, ...]:
        return self.tree.columns

    def best_slots(self, batch: Batch) -> Integers:
        return highest(self.tree.scores(batch), batch)

    def describe(self) -> list[str]:
        return self.tree.describe()


class Rules(Trainer):
    def train(self, training: TrainingSet) -> Chooser:
        problem, rows = penalised(training.problem, training.rows, training.penalty)
        model = HighestRevenue(training.model, training.penalty)
        return FollowedRules(fit_rules(problem, training.encoding, rows, model, training.seed))


POLICY = Rules
