"""Grows trees with XGBoost for as long as they help on held-out rows, and exports them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from replay.arrays import Flags, Floats
from replay.model.forest import LEAF, NO_TREES, NUMBER, Forest

MOST_TREES = 400
PATIENCE = 10
LEAST_EVENTS = 100  # rows of the rarer class, or with an amount: fewer can support no tree
LEAST_GAIN = 1.5  # in standard errors of the held-out loss
SETTINGS = {
    "tree_method": "hist",
    "nthread": 1,
    "verbosity": 0,
    "learning_rate": 0.2,
    "max_depth": 5,
    "max_bin": 64,
    "reg_lambda": 20.0,
    "min_child_weight": 3.0,
    "max_cat_to_onehot": 1,
}


class Task(NamedTuple):
    """A class to tell from the rest, or else an amount with noise of about unit variance."""

    x: Floats  # rows by predictors
    levels: Sequence[int]  # of each predictor; 0 for a number
    target: Flags | Floats
    start: Floats  # the logit or the amount, before these trees
    weight: Floats
    held_out: Flags

    @property
    def is_class(self) -> bool:
        return self.target.dtype == bool

    def loss(self, margin: Floats, rows: Flags) -> Floats:
        target = self.target[rows]
        if self.is_class:
            return np.logaddexp(0, np.where(target, -margin, margin))
        return (target - margin) ** 2 / 2


def grow(task: Task, output: int, seed: int) -> Forest:
    """Trees that add to `output`; none, unless they beat the start on the held-out rows."""
    events = min(task.target.sum(), np.sum(task.target == 0)) if task.is_class else len(task.x)
    if events < LEAST_EVENTS or task.held_out.all() or not task.held_out.any():
        return NO_TREES
    booster = boost(task, seed)
    return NO_TREES if booster is None else exported(booster, task.levels, output)


def boost(task: Task, seed: int) -> Any:
    import xgboost  # slow to import, and only training needs it

    # The penalties count information, so the weights must too.
    surprise = (
        task.weight * (task.target - (expit(task.start) if task.is_class else task.start)) ** 2
    )
    weight = task.weight * (surprise.sum() + 1e-300) / (surprise @ task.weight + 1e-300)

    def matrix(rows: Flags) -> Any:
        return xgboost.DMatrix(
            task.x[rows],
            task.target[rows].astype(np.float32),
            weight=weight[rows],
            base_margin=task.start[rows],
            feature_types=["c" if levels else "q" for levels in task.levels],
            enable_categorical=True,
            nthread=1,
        )

    training, held_out = matrix(~task.held_out), matrix(task.held_out)
    objective = "binary:logistic" if task.is_class else "reg:squarederror"
    settings = SETTINGS | {"objective": objective, "seed": seed % 2**31, "base_score": 0.5}
    booster = xgboost.Booster(settings, [training, held_out])
    before = task.loss(task.start[task.held_out], task.held_out)
    best, gains, counted = 0, np.zeros(len(before)), weight[task.held_out]
    for trees in range(1, MOST_TREES + 1):
        booster.update(training, trees - 1)
        margin = booster.predict(held_out, output_margin=True, validate_features=False)
        gained = counted * (before - task.loss(margin, task.held_out))
        if gained.sum() > gains.sum():
            best, gains = trees, gained
        elif trees - best >= PATIENCE:
            break
    return booster[:best] if gains.sum() > LEAST_GAIN * np.sqrt(np.sum(gains**2)) else None


def exported(booster: Any, levels: Sequence[int], output: int) -> Forest:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    nodes, goes_right, first_level = [], [np.zeros(0, bool)], 0
    for tree in model["trees"]:
        starts, sizes = tree["categories_segments"], tree["categories_sizes"]
        spans = dict(zip(tree["categories_nodes"], zip(starts, sizes, strict=True), strict=True))
        waiting = [0]
        while waiting:
            node = waiting.pop()
            predictor, value = tree["split_indices"][node], tree["split_conditions"][node]
            if tree["left_children"][node] < 0:
                nodes.append((LEAF, value, output, NUMBER))
                continue
            waiting += [tree["right_children"][node], tree["left_children"][node]]
            if node not in spans:
                nodes.append((predictor, value, output, NUMBER))
                continue
            start, size = spans[node]
            goes_right.append(np.zeros(levels[predictor], bool))
            goes_right[-1][tree["categories"][start : start + size]] = True
            nodes.append((predictor, 0.0, output, first_level))
            first_level += levels[predictor]
    columns = zip(zip(*nodes, strict=True), NO_TREES, strict=False)
    arrays: list[Any] = [np.array(column, like.dtype) for column, like in columns]
    return Forest._make([*arrays, np.concatenate(goes_right)])
