"""What a column of a log can be. Reading, `inspect` and the flags all work from this table."""

from typing import Literal, NamedTuple


class Role(NamedTuple):
    name: str  # its key in [log], in `read_log` and as a flag
    meaning: str
    holds: Literal["ids", "lists", "numbers", "times", "anything"]
    usual_names: str = ""  # words in the name of such a column, by which `inspect` finds it
    several: bool = False  # it may take a list of columns
    after_choice: bool = False  # so no policy may read it


ROLES = (
    Role("action", "The arm that was shown.", "ids", after_choice=True),
    Role(
        "outcome",
        "Labels, or 0/1 columns of which the first one set wins.",
        "ids",
        several=True,
        after_choice=True,
    ),
    Role("reward", "What each row earned.", "numbers", after_choice=True),
    Role(
        "propensity",
        "How likely the shown arm was; or uniform, by-arm, estimate or none.",
        "numbers",
        after_choice=True,
    ),
    Role(
        "candidates", "The eligible arms.", "lists", "candidates?|eligible|pool|available|offered"
    ),
    Role("candidate_features", "Lists with a number for each candidate.", "anything", several=True),
    Role("cost", "A list per candidate, or a column of the arm features.", "anything"),
    Role("position", "The place in a display.", "ids", "position|slot"),
    Role("display", "Rows that share this id were shown together.", "anything"),
    Role(
        "marginal_propensity",
        "In a display, the arm's chance in its position, beside another kind of propensity.",
        "numbers",
        after_choice=True,
    ),
    Role("time", "When the arm was shown.", "times"),
    Role("weight", "A sampling weight.", "numbers", "^(sample_|row_)?weight$"),
    Role("user", "Rows that share this id count as one unit; or none.", "anything"),
    Role("count", "How many times the row happened.", "numbers", after_choice=True),
    Role("context", "Only what was known before the choice.", "anything", several=True),
)
