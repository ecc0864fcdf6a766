"""Runs the command as a user would."""

import subprocess
import sys


def harness_gym(*arguments, typed="", **options):
    command = [sys.executable, "-m", "harness_gym", *map(str, arguments)]
    return subprocess.run(command, input=typed, capture_output=True, text=True, **options)
