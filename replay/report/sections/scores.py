"""The scores, by the method that ranks each policy and by the others."""

from collections import defaultdict
from collections.abc import Sequence

from replay.estimators.registry import METHODS
from replay.formatting import is_finite
from replay.report.document import Section
from replay.report.tables import Cell, Table, count_cell, estimate_cell, table_of
from replay.report.view import Row, View, basis, phrase, span


def scores(view: View) -> Section:
    text = (
        f"Each policy's {view.wording.measure}, over its 95% interval. Overlapping intervals do "
        "not settle which of two policies is better."
    )
    if any(is_finite(score["last_value"]) for score in view.ranked):
        text += (
            " The whole run includes the cost of exploring, and sets the ranking. The last fifth "
            "shows where a learner had got to by the end."
        )
    meanings = {
        "Truth": "What the score is an estimate of, known because this log was generated.",
        "Regret": "Revenue lost over the run, against always showing the best arm.",
        "Rows kept": "The log's rows that the score rests on; for a learner, in each shuffle.",
        "Positives kept": "Those of them that earned revenue. With few, the interval is wide.",
        "Effective rows": "How many fresh rows would give as precise a score. Shuffles keep "
        "different rows, so this can exceed the rows kept.",
    }
    table = _score_table(view, view.ranked)
    notes, say = score_notes(view, view.ranked), view.wording.say
    notes += [(say(term), say(it)) for term, it in meanings.items() if say(term) in table.headings]
    if len(view.scores) == len(view.ranked):
        notes += _method_notes(view)
    return Section("Scores", text, table, notes=notes)


def methods(view: View) -> Section | None:
    if len(view.scores) == len(view.ranked):
        return None
    ordered = [score for name in view.policies for score in view.scores if score["policy"] == name]
    marks = [
        view.mark(
            score,
            score["method"],
            phrase(span(score), basis(score), "ranked" if score["headline"] else ""),
            group=score["policy"],
        )
        for score in ordered
    ]
    others = [score for score in ordered if score not in view.ranked]
    return Section(
        "Methods side by side",
        "The methods rest on different assumptions, so agreement is reassuring and a gap is a "
        "reason to doubt one of them. Compare learners only at the same number of rounds.",
        _score_table(view, others, "The scores that the ranking does not use"),
        view.plot(marks),
        _method_notes(view) + score_notes(view, others),
    )


def search(view: View) -> Section | None:
    if (table := view.table("search")) is None:
        return None
    rows = [
        {"Candidate": policy, "Simulated revenue": view.cell(*bounded), "Chosen": chosen}
        for policy, *bounded, chosen in table.sort("simulated", descending=True).iter_rows()
    ]
    return Section(
        "The search",
        "Each candidate ran in a simulator fitted to rows that no score above uses. The best "
        "values here are flattered by being the best, so judge the chosen ones by their scores.",
        table_of(rows),
    )


def score_notes(view: View, shown: Sequence[Row]) -> list[tuple[str, str]]:
    """Each distinct note, after the policies and method that it is about."""
    policies = defaultdict(list)
    for score in shown:
        if score["note"]:
            policies[score["method"], view.wording.say(score["note"])].append(score["policy"])
    return [(f"{', '.join(names)} ({method})", note) for (method, note), names in policies.items()]


def _method_notes(view: View) -> list[tuple[str, str]]:
    used = {score["method"] for score in view.scores}
    return [
        (name, view.wording.say(method.description))
        for name, method in METHODS.items()
        if name in used
    ]


def _score_table(view: View, shown: Sequence[Row], folded_as: str = "") -> Table:
    has_last_fifth = any(is_finite(score["last_value"]) for score in shown)
    whole = "Whole run" if has_last_fifth else view.measure
    rows: list[Row] = [
        {
            "Policy": view.name_cell(score["policy"], view.constants(score["policy"])),
            whole: view.cell(score["value"], score["low"], score["high"]),
            "Truth": view.cell(score["truth"]),
            "Last fifth": view.cell(score["last_value"], score["last_low"], score["last_high"]),
            "Regret": estimate_cell(score["regret"], score["regret_low"], score["regret_high"]),
            "Method": Cell(score["method"], detail=basis(score)),
            "Rounds": score["horizon"],
            "Runs": score["runs"],
            view.wording.say("Rows kept"): count_cell(score["rows_kept"]),
            "Positives kept": count_cell(score["positives_kept"]),
            view.wording.say("Effective rows"): count_cell(score["effective_rows"]),
        }
        for score in shown
    ]
    if (level := view.logging) and not folded_as:
        value = view.cell(level.value, level.low, level.high)
        named = {"Policy": view.name_cell(level.label), "Truth": view.cell(level.truth)}
        rows.append(named | {whole: value, "Method": "as logged"})
    return table_of(rows, folded_as, folded=bool(folded_as))
