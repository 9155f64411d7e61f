"""A study, from its file to a report on disk, as the command line runs it."""

import hashlib
import json
import shlex
from pathlib import Path
from typing import Any

from replay.estimators.replay.forecast import forecast
from replay.log.log import Log
from replay.report.terminal import say, show
from replay.results.assembly import versions
from replay.results.result import Result
from replay.runtime.checkpoints import Checkpoints, discard_checkpoints
from replay.runtime.tasks import Runner
from replay.study.evaluation import evaluate_lineup
from replay.study.file import Study
from replay.study.lineup import Lineup, line_up


def run_study(
    study: Study, log: Log, out: Path, workers: int | None, scheduler: str | None = None
) -> Result:
    """Finished tasks are kept in `out` until the result is published."""
    log, lineup = line_up(log, study.located_policies(), study)
    say(forecast(log).describe(), "dim")
    checkpoints = Checkpoints(out, _identity(study, log, lineup))
    return evaluate_lineup(log, lineup, study, Runner(workers, True, scheduler, checkpoints))


def publish(result: Result, out: Path) -> None:
    result.save(out)
    discard_checkpoints(out)
    show(result)
    say(f"Report: {out / 'report.html'}")


def command_line(words: list[str], flags: dict[str, Any]) -> str:
    for flag, given in flags.items():
        for value in given if isinstance(given, list) else [given]:
            words = words if value is None else [*words, f"--{flag}", str(value)]
    return shlex.join(["replay", *words])


def _identity(study: Study, log: Log, lineup: Lineup) -> str:
    """The settings, the software, the rows, and whatever else frozen policies read."""
    read = hashlib.sha256()
    for policy in lineup.frozen:
        for file in filter(Path.is_file, map(Path, policy.files)):
            read.update(file.read_bytes())
        for batch in log.batches(policy.columns) if policy.columns else ():
            assert batch.table is not None
            read.update(batch.table.hash_rows().to_numpy().tobytes())
    parts = study.model_dump_json(), versions(), log.summary.fingerprint, read.hexdigest()
    return json.dumps(parts)
