"""A study file for an inspected log."""

import os
from pathlib import Path
from textwrap import wrap

from replay.errors import listing
from replay.log.roles import ROLES
from replay.log.settings import PROPENSITY_CHOICES
from replay.log.study_text import comment, setting
from replay.study.inspection.trying import Inspection


def draft_study(found: Inspection, folder: Path) -> str:
    """The propensity is left commented out, unless the user has stated it."""
    roles, path = found.guess.roles, found.path
    if "://" not in path and not Path(path).expanduser().is_absolute():
        path = os.path.relpath(Path(path).resolve(), folder.resolve())
    lines = [
        comment("The roles below are guesses from the columns' names and values. Check each."),
        "seed = 0",
        comment('policies = ["mnl-bayes", "thompson", "uniform"]  # `replay policies` lists them'),
        "",
        "[log]",
        setting("path", path),
        *(setting(*each) for each in found.file_keys.items()),
    ]
    for role in ROLES:
        lacking = role.name == "action" or (role.name == "outcome" and "reward" not in roles)
        if role.name in roles:
            lines.append(setting(role.name, roles[role.name], role.meaning))
        elif lacking:
            lines.append(comment(setting(role.name, "", role.meaning)))
    if found.guess.spare:
        lines.append(comment(f"Perhaps fit for the context too: {listing(found.guess.spare, 3)}."))
    if found.stated_propensity:
        lines.append(setting("propensity", found.stated_propensity))
    else:
        advice = f"The propensity is yours to state: {PROPENSITY_CHOICES}."
        lines += ["", *map(comment, wrap(advice, 96))]
        lines.append(comment(setting("propensity", found.guess.propensity or "")))
    if "display" in roles:
        kinds = "for a column of propensities: conditional, marginal or joint"
        line = setting("slot_propensity", roles.get("slot_propensity", ""), kinds)
        lines.append(line if "slot_propensity" in roles else comment(line))
    if found.revenue:
        lines += ["", "[revenue]  " + comment("placeholders: say what each outcome is worth")]
        lines += [setting(name, amount) for name, amount in found.revenue.items()]
        lines += [
            comment(f"For the outcome that pays it, name the column '{name}' in place of a number.")
            for name in found.guess.prices
        ]
    return "\n".join(lines) + "\n"
