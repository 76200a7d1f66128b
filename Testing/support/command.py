"""The `emasam` command, run as users run it."""

import subprocess
import sys


def emasam(*arguments):
    command = [sys.executable, "-m", "emasam", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)
