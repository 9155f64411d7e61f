"""The rows of a log that are scored, trained and planned on."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

from replay.checks import Check
from replay.log.forced import without_few_forced
from replay.log.log import Log
from replay.log.maturity import mature_part


def usable_part(log: Log) -> Log:
    """Its checks begin with what was left out."""
    log, forced = without_few_forced(log)
    log, unfinished = mature_part(log)
    found = (*forced, *unfinished)
    return replace(log, checks=found + log.checks) if found else log


def warn_of_failures(checks: Iterable[Check]) -> None:
    """For a public call that has no report to give them in."""
    for check in checks:
        if check.status == "fail":
            warnings.warn(f"The log fails a check. {check.message}", stacklevel=3)
