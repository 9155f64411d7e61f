"""What a reader of the scores should know about how the log was taken."""

from collections.abc import Iterator

from replay.checks import Check
from replay.errors import listing
from replay.log.encoder import Encoder


def notes(encoder: Encoder) -> Iterator[Check]:
    encoding = encoder.encoding
    if len(encoding.positions) > 1 and not encoder.settings.display:
        yield Check(
            "position",
            "warn",
            f"Each of the {len(encoding.positions)} positions counts as a decision of its own. "
            "That assumes that a reaction in one position does not depend on what the others "
            "show. Name the log's display column to have that tested.",
        )
    idle = [c.column for c in encoding.context if not c.features and c.column != encoding.position]
    if idle:
        yield Check(
            "unused context",
            "warn",
            f"No policy can use {listing(idle)}: such a column is constant, or an id whose every "
            "value is rare.",
        )
