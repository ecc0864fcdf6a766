"""Lets `my_module:Name` mean a file in the current folder, as `python -m` would."""

import os
import re
import sys
from importlib.util import find_spec


def find_users_module(name: str) -> None:
    """`name` is an env's id or a factory's. Nothing happens unless it names a module."""
    module, colon, _ = name.partition(":")
    if not colon:
        return
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        is_there = not module.endswith(".py") and find_spec(module) is not None
    except (ImportError, ValueError):
        is_there = False
    if not is_there:
        from harness_space import UsageError

        hint = "; name it without its folder or .py" if re.search(r"/|\.py$", module) else ""
        raise UsageError(f"there is no module {module!r} in this folder or installed{hint}")
