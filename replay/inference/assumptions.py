"""What a score may assume about how people read a display."""

from enum import IntEnum


class Assumption(IntEnum):
    """The least comes first. Each is a special case of all before it, ADDITIVE apart."""

    NOTHING = 0
    FROM_THE_TOP = 1
    ADDITIVE = 2
    CASCADE = 3
    INDEPENDENT = 4
    POSITION_BASED = 5

    def implies(self, other: "Assumption") -> bool:
        if Assumption.ADDITIVE in (self, other) and self != other:
            return other == Assumption.NOTHING or self >= Assumption.INDEPENDENT
        return self >= other

    @property
    def in_words(self) -> str:
        """To follow 'assumes'."""
        return _WORDS[self]


_WORDS = (
    "nothing about how people read a display",
    "that people read a display from the top, so that nothing lower down changes a reaction",
    "that what a display earns is a sum of parts, one for each arm in its position",
    "that people read a display from the top and may stop once they have reacted, and that the "
    "arms above matter in no other way",
    "that a reaction in one position does not depend on what the others show",
    "that people look at each position with a chance of its own, and that an arm which they see "
    "appeals alike wherever it stands",
)
