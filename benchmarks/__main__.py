"""Times mnl-replay and the installed peers: python -m benchmarks [PART]...

Without a part, all but `huge` run. docs/benchmarks.md has the method and the figures.
"""

import os
import subprocess
import sys

from benchmarks.timing import ONE_THREAD

PARTS = {
    "replay": ["benchmarks.replaying"],
    "estimators": ["benchmarks.estimators"],
    "fitting": ["benchmarks.fitting"],
    "displays": ["benchmarks.displays"],
    "serving": ["benchmarks.serving"],
    "sweep": ["benchmarks.sweep"],
    "scale": ["benchmarks.scale"],
    "startup": ["benchmarks.startup"],
    "huge": ["benchmarks.scale", "huge"],
}
SETS_ITS_OWN_THREADS = ("sweep", "scale", "startup", "huge")

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"Unknown: {', '.join(unknown)}. The parts are {', '.join(PARTS)}.")
for part in sys.argv[1:] or [part for part in PARTS if part != "huge"]:
    print(f"\n== {part}", flush=True)
    limits = {} if part in SETS_ITS_OWN_THREADS else ONE_THREAD
    subprocess.run([sys.executable, "-m", *PARTS[part]], env=os.environ | limits, check=False)
