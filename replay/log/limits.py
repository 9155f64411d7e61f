"""The sizes past which a log is refused, and those that bound memory."""

MOST_ARMS = 100_000
MOST_CANDIDATES = 1_000  # in one row
MOST_OUTCOMES = 50
MOST_POSITIONS = 1_000
MOST_DISPLAY_LENGTH = 50
MOST_FEATURES = 2_048  # encoded columns of the context, and of the arm features
MOST_ESTIMATED_ARMS = 500
MOST_COUNTED_ROWS = 100_000_000  # the sum of a `count` column
LARGEST_AMOUNT = 1e30  # of a reward or a weight, so that their products' squares stay finite

BATCH_ROWS = 65_536
HELD_BYTES = 256 * 2**20  # more than this goes to a temporary folder
SAMPLE_ROWS = 100_000  # the rows that set the encoding and feed the checks
