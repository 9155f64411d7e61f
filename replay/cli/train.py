"""replay train"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from replay.cli import options


@options.with_log_flags()
def train(
    source: options.Source,
    policy: Annotated[
        str, Option(metavar="SPEC", help="Also rules, best-arm or a learner.")
    ] = "boosted",
    baseline: options.Baseline = None,
    explore: options.Explore = None,
    seed: options.Seed = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the policy.")] = Path("replay-policy"),
    workers: options.Workers = None,
    json: options.Json = False,
    require: options.Require = None,
    **flags: Any,
) -> None:
    """Train one policy on the whole log, and write its file with a report on it."""
    settings: dict[str, Any] = {"baseline": baseline, "explore": explore, "seed": seed}
    study = options.study_from(source, flags, **settings)

    from replay.cli.own_policies import from_flag
    from replay.cli.publishing import publish
    from replay.errors import InputError
    from replay.policies.frozen.trained import trainer_of
    from replay.policies.specs import as_policy
    from replay.runtime.tasks import Runner
    from replay.study.evaluation import run

    def work() -> Any:
        if not trainer_of(chosen := as_policy(from_flag(policy))):
            raise InputError(f"Policy '{policy}' does not learn. Train another, such as 'boosted'.")
        scored = study.model_copy(update={"methods": ["progressive"], "horizon": None})
        result = run(study.read_log(), [chosen], scored, Runner(workers, True), out, None, policy)
        if result.policy is None:
            raise InputError(
                f"Policy '{policy}' cannot be trained here. {result.scores['note'][0]}"
            )
        result.policy.to_bytes()  # says why, if it can have no file
        return result

    publish(work, out, ["train", source], flags | {"policy": policy} | settings, json, require)
