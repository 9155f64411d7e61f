"""The log, and the checks on it and on the scores."""

from collections.abc import Sequence

from replay.checks import Check
from replay.formatting import exact
from replay.report.document import Section
from replay.report.tables import Cell, Table, table_of
from replay.report.view import View

_SEVERITY = {"fail": 0, "warn": 1, "pass": 2}
_PROPENSITIES = {
    "column": "Read from a column of the log.",
    "uniform": "Taken to be equal over each row's eligible arms.",
    "by-arm": "Each arm's share of the rows, which is right only for a fixed random split.",
    "estimate": "Estimated from the context, not logged. The scores are biased if the logging "
    "policy used anything that the context leaves out.",
    "none": "None. Every score rests on a model.",
}


def checks(view: View) -> Section | None:
    found = [check for check in view.record.checks if check.about != "model"]
    if not found:
        return None
    of_log = [check for check in found if check.policy is None or check.status != "pass"]
    passed = [check for check in found if check.policy is not None and check.status == "pass"]
    return Section(
        "Checks",
        "Tests of the log and of each score. A warning limits how far to trust the numbers. A "
        "failure keeps what it is about from deciding a winner.",
        [check_table(of_log), check_table(passed, "Checks that policies passed", True)],
    )


def log(view: View) -> Section | None:
    if (facts := view.record.log) is None:
        return None
    say = view.wording.say
    outcomes = [
        {"Outcome": each.label, "Revenue": Cell(exact(each.revenue), each.revenue)}
        | {say("Rows"): each.rows}
        for each in facts.outcomes
    ]
    return Section(
        "The log",
        "What the scores were drawn from. They hold for traffic like this log's, and assume that "
        "what is shown on one row does not affect another.",
        table_of(outcomes),
        notes=[
            ("Source", facts.source),
            (say("Rows"), f"{facts.rows:,}"),
            (say("Arms"), f"{facts.arms:,}"),
            ("Context", ", ".join(facts.context) or "None."),
            ("Propensities", say(_PROPENSITIES.get(facts.propensity, facts.propensity))),
            ("Fingerprint", facts.fingerprint),
        ],
    )


def check_table(shown: Sequence[Check], caption: str = "", folded: bool = False) -> Table:
    rows = [
        {
            "Check": Cell(check.status, status=check.status, detail=check.name),
            "Finding": Cell(check.message, detail=check.policy or ""),
        }
        for check in sorted(shown, key=lambda check: _SEVERITY[check.status])
    ]
    return table_of(rows, caption, folded)
