"""What to do, what it gains, and how sure that is: the verdict as a decision."""

from dataclasses import dataclass

from replay.errors import InputError
from replay.formatting import change, counted, estimate, is_finite
from replay.log.values import label
from replay.policies.trained.best_arm import ArmRanking
from replay.report.view import View, phrase
from replay.report.wording import capital, joined
from replay.results import storage

_MOST_LINES = 2  # of a policy's description, which a section gives whole


@dataclass(frozen=True)
class Gain:
    value: str
    subject: str  # what the value is of
    sureness: str
    detail: str
    clear: bool  # of zero

    def __str__(self) -> str:
        return f"{self.value} {self.subject}. {self.sureness} {self.detail}"


def pick(view: View) -> str | None:
    return view.record.verdict.recommended or view.record.winner


def action(view: View) -> str:
    verdict, baseline = view.record.verdict, view.baseline_in_words
    if name := pick(view):
        arm = _one_arm(view, name)
        advice = f"Always {view.wording.nouns.verb} {arm}" if arm else f"Ship {name}"
        if arm and verdict.context_pays is False:
            return f"{advice}; personalising shows no gain"
        if others := verdict.as_good:
            return f"{advice} ({joined(others)} {'are' if others[1:] else 'is'} as good)"
        return advice
    if verdict.kind == "model-only":
        return "Test before you ship: " + (
            "only a model backs these scores" if view.record.log else "this is a simulation"
        )
    if verdict.lift is None:
        if any(c.status == "fail" and c.about != "model" and not c.policy for c in view.limits):
            return "Fix the log first: it failed a check"
        return "Change nothing: this log cannot make the comparison"
    if verdict.kind == "tie" and verdict.lift.low > 0:  # as the first release stored a tie
        return f"Choose among {joined(verdict.leaders)}"
    if verdict.kind == "tie":
        cold = ", when learners start from nothing" * bool(rounds_of(view))
        return f"Keep {baseline}: it earns most{cold}"
    why = "no gain is shown to be safe" if verdict.lift.low > 0 else "this log cannot tell"
    return f"Keep {baseline} for now: {why}"


def gain(view: View) -> Gain | None:
    verdict = view.record.verdict
    if (lift := verdict.lift) is None or not verdict.leaders:
        return None
    leader, relative = verdict.leaders[0], verdict.relative_lift
    value, bounds = estimate(lift.value, lift.low, lift.high, signed=True, rate=view.rate)
    amount = value if view.rate else f"{value} per {view.wording.nouns.row}"
    picked, clear = len(view.ranked) > 1 and bool(verdict.lead), lift.low > 0 or lift.high < 0
    luck = "allowing for luck in picking the best" * (picked and lift.low > 0)
    detail = f"That is {phrase(amount, _question(view, leader), luck)}."
    if relative:
        value, bounds = change(relative.value), f"{change(relative.low)} to {change(relative.high)}"
    meaning = "may be no difference at all"
    if clear:
        meaning = f"is a clear {'gain' if lift.low > 0 else 'loss'}"
    elif verdict.kind == "tie":
        meaning = "is very likely a loss"
    if not clear:  # an estimate in large type would be read as a promise
        scored = phrase(f"{value} ({amount})" if relative else amount, _question(view, leader))
        flattered = " The top score of several is usually too high." * (picked and lift.value > 0)
        value, detail = "No clear gain", f"Its estimate is {scored}.{flattered}"
    if truth := view.record.truth:
        detail += f" Truth, for the saved policy: {change(truth.saved / truth.baseline - 1)}."
    whose = "" if leader == pick(view) else f" for '{leader}', the top scorer,"
    subject = f"{view.wording.measure}{whose} against {view.baseline_in_words}"
    subject = subject if clear else f"in {subject}"
    sureness = f"The 95% interval is {bounds}, so this {meaning}."
    return Gain(value, subject, sureness, detail, clear)


def particulars(view: View) -> list[tuple[str, str]]:
    """What the policy does, how it stands with each guardrail, and where its file is."""
    found, name = [], pick(view)
    if name and (does := _description(view, name)):
        found.append(("What it does", does))
    if name:
        found += [("Guardrail kept", each) for each in _guardrails(view, name)]
    if view.policy and _is_saved(view):
        saved = view.wording.name(view.policy.name)
        which = "" if saved == name else f" It holds '{saved}', which is not recommended."
        found.append(("Its file", f"{storage.POLICY}, in this result's folder.{which}"))
    return found


def _one_arm(view: View, name: str) -> str | None:
    if view.specs.get(name, name) != name:
        return name.removeprefix("always ")
    if name == "best-arm" and view.policy and view.policy.name == name:
        chooser = view.policy.chooser
        return chooser.arms[chooser.scores.argmax()] if isinstance(chooser, ArmRanking) else None
    return None


def rounds_of(view: View) -> set[int]:
    learners = {facts.name for facts in view.record.policies if facts.learns}
    return {score["horizon"] for score in view.ranked if score["policy"] in learners} - {None}


def _question(view: View, leader: str) -> str:
    """Which of the two questions the gain answers."""
    if not any(facts.learns for facts in view.record.policies if facts.name == leader):
        return ""
    if rounds := next(each["horizon"] for each in view.ranked if each["policy"] == leader):
        return f"over its first {counted(rounds, 'round')} from nothing"
    return "once trained on this log"


def _description(view: View, name: str) -> str:
    lines = next((each.description for each in view.record.policies if each.name == name), [])
    if view.specs.get(name, name) != name:  # its name says it
        return ""
    if 0 < len(lines) <= _MOST_LINES:
        return view.wording.describe(lines).replace("\n", " ")
    return f"{capital(words)}." if (words := view.plainly(name)) else ""


def _guardrails(view: View, name: str) -> list[str]:
    table, found = view.table("rates"), []
    rates = (
        {}
        if table is None
        else {label(r["outcome"]): r for r in table.filter(policy=name).to_dicts()}
    )
    for outcome, limit in view.record.study.get("guardrails", {}).items():
        text, rate = f"'{outcome}' stays within {limit}.", rates.get(label(outcome), {})
        if is_finite(rate.get("change")):
            moves, low, high = (change(rate[f"change{end}"]) for end in ("", "_low", "_high"))
            truth = (
                f"; the saved policy's truth is {change(rate['truth'])}"
                if is_finite(rate.get("truth"))
                else ""
            )
            text += f" It moves by {moves} ({low} to {high}{truth})."
        found.append(text)
    return found


def _is_saved(view: View) -> bool:
    try:
        return bool(view.policy and view.policy.to_bytes())
    except InputError:
        return False
