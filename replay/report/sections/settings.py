"""What ran, and how to run it again."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from replay.report.document import Section
from replay.report.tables import table_of
from replay.report.view import View
from replay.results.storage import plain

_LONGEST_SETTING = 600  # characters
_CONSTANTS = {
    "practical": "The published algorithm, with constants changed so that it learns within a "
    "realistic number of rounds. The paper's guarantee does not cover them.",
    "paper": "The constants of the paper's regret bound. They are safe in theory, and explore for "
    "far longer than most runs last.",
}


def policies(view: View) -> Section | None:
    by_name = {facts.name: facts for facts in view.record.policies}
    listed = [by_name[name] for name in view.policies if name in by_name]
    if not listed:
        return None
    rows = [
        {
            "Policy": view.name_cell(facts.name, view.plainly(facts.name)),
            "Family": facts.family,
            "Learns": facts.learns,
            "Uses context": facts.sees_context,
            "Settings": ", ".join(f"{key}={value}" for key, value in flat(facts.settings)),
        }
        for facts in listed
    ]
    used = {str(facts.settings.get("constants")) for facts in listed}
    notes = [(f"{name} constants", meaning) for name, meaning in _CONSTANTS.items() if name in used]
    if any(facts.family == "logistic" for facts in listed):
        meaning = (
            "Learns only whether revenue was positive, and ranks by that chance and any prices."
        )
        notes.append(("logistic", meaning))
    text = "The settings that each policy ran with, defaults included."
    return Section("Policies", text, table_of(rows), notes=notes)


def study(view: View) -> Section | None:
    record = view.record
    notes = list(flat(record.study))
    if record.versions:
        notes.append(("versions", ", ".join(map(" ".join, record.versions.items()))))
    if not notes and not record.command:
        return None
    text = "The study's settings, as they ran."
    if record.command:
        text += " This command remakes the result:"
    return Section("Settings", text, notes=notes, command=record.command)


def flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys and their values, as they read after being stored."""
    for key, value in to_jsonable_python(settings, fallback=plain).items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            text = _text(value)
            cut = "\N{HORIZONTAL ELLIPSIS}" if len(text) > _LONGEST_SETTING else ""
            yield prefix + key, text[:_LONGEST_SETTING] + cut


def _text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value if isinstance(value, str) else to_json(value).decode()
