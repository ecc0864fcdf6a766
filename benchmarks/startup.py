"""What importing the package and `--help` add to importing Gymnasium, in new processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 15
COMMANDS = {
    "import gymnasium": [sys.executable, "-c", "import gymnasium"],
    "import harness_gym": [sys.executable, "-c", "import harness_gym"],
    "harness-gym --help": [Path(sys.executable).with_name("harness-gym"), "--help"],
}

if __name__ == "__main__":
    best = dict.fromkeys(COMMANDS, float("inf"))
    with tempfile.TemporaryDirectory() as cache:
        # An install has compiled files, even where the checkout has none.
        variables = {**os.environ, "PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        for _ in range(ROUNDS):
            for name, command in COMMANDS.items():
                started = time.perf_counter()
                subprocess.run(command, env=variables, capture_output=True, check=True)
                best[name] = min(best[name], time.perf_counter() - started)
    floor = best["import gymnasium"]
    for name, seconds in best.items():
        print(f"{name:20} {1000 * seconds:4.0f} ms  {seconds / floor:.2f}x  best of {ROUNDS}")
