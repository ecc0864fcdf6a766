"""The Python that tasks see, and the folders that it needs."""

import json
import os
import shutil
import site
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

from harness_space import UsageError

_DESCRIBE = (
    "import json, site, sys; "
    "print(json.dumps([sys.executable, [sys.prefix, sys.base_prefix], site.getsitepackages()]))"
)


@dataclass(frozen=True)
class Interpreter:
    """`user_site` is set only if packages were installed there, with `pip install --user`."""

    executable: str
    prefixes: tuple[str, ...]
    site_folders: tuple[str, ...]
    user_site: str = ""

    @property
    def bin_folder(self) -> str:
        return os.path.dirname(self.executable)

    @property
    def shims(self) -> dict[str, list[str]]:
        """The commands that tasks expect and `bin_folder` lacks, each with what it should run."""
        shims = {
            name: [self.executable]
            for name in ("python", "python3")
            if os.path.realpath(f"{self.bin_folder}/{name}") != os.path.realpath(self.executable)
        }
        if shims or not os.path.exists(f"{self.bin_folder}/pytest"):
            shims["pytest"] = [self.executable, "-m", "pytest"]
        return shims


@cache
def find_interpreter(python: str | None) -> Interpreter:
    if python is None:
        user_site = site.getusersitepackages()
        return Interpreter(
            sys.executable,
            (sys.prefix, sys.base_prefix),
            tuple(site.getsitepackages()),
            user_site if user_site in sys.path else "",
        )
    program = shutil.which(os.path.expanduser(python))
    if program is None:
        raise UsageError(f"python={python!r} is not a program; give the path of an interpreter")
    try:
        answer = subprocess.run(
            [program, "-I", "-c", _DESCRIBE], capture_output=True, check=True, timeout=60
        )
        executable, prefixes, site_folders = json.loads(answer.stdout)
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        raise UsageError(f"python={python!r} does not run as a Python 3 interpreter") from error
    return Interpreter(os.path.abspath(executable), tuple(prefixes), tuple(site_folders))
