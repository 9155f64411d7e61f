"""The same order of arms for every display, given as arms=a|b|c."""

from functools import partial

import polars as pl

from replay.arrays import Floats
from replay.errors import Unanswerable
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.ranking.listed import Listed


class FixedRanking(Frozen):
    sees_context = False

    def __init__(self, *, arms: str) -> None:
        self.arms = [arm.strip() for arm in arms.split("|")]

    def prepared(self, log: Log, seed: int) -> Frozen:
        return Listed(self.name, partial(_the_same, self.arms), (), log)

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        raise Unanswerable("It has to be matched to a log first.")


def _the_same(arms: list[str], problem: Problem, batch: Batch) -> pl.Series:
    return pl.Series([arms])


POLICY = FixedRanking
