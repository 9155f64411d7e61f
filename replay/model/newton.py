"""The multinomial logit's batch solver: Newton's method, with step halving."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from replay.errors import InputError
from replay.model.likelihood import Curvature, Likelihood, Observations, Weights, likelihood

MOST_PASSES = 200


class Point(NamedTuple):
    at: Weights
    seen: Likelihood
    passes: int


class Step(NamedTuple):
    """To the mode of the likelihood's quadratic, less a penalty that may change between steps."""

    change: Weights
    penalty: Callable[[Weights], float]
    last: bool


def newton(
    chunks: Callable[[], Iterable[Observations]],
    at: Weights,
    step_from: Callable[[Point], Step],
    guide: Curvature | None = None,
    guided_passes: int = 0,
) -> tuple[Point, Step]:
    """The last point, and the step from it to the optimum.

    The first passes take a sample's curvature as their guide, and so need only the gradient.
    """

    def look(at: Weights, passes: int) -> Point:
        given = guide if passes <= guided_passes else None
        return Point(at, likelihood(chunks(), at, given), passes)

    here = look(at, 1)
    step = step_from(here)
    for passes in range(2, MOST_PASSES):
        if step.last:
            return here, step
        trial, value = look(here.at.plus(step.change), passes), here.seen.value
        gain = trial.seen.value - step.penalty(trial.at) - value + step.penalty(here.at)
        if gain >= -1e-10 * abs(value):
            here, step = trial, step_from(trial)
        else:
            step = step._replace(change=step.change.plus(step.change, -0.5))
    raise InputError(
        f"The fit did not converge in {MOST_PASSES} passes. Look for a column that gives the "
        "outcome away or has extreme values, and leave shrinking on or raise the penalty."
    )
