"""The `harness-gym` command.

Exit codes: 0 for success, 1 when the work itself failed, 2 for a mistake in what was asked, and 130
after Ctrl-C. Each command imports what it needs when it runs, so that `--help` is quick.
"""

import os
import re
import sys
import warnings
from typing import Any

_INTERRUPTED = 130
_ENV_IN_A_MODULE = re.compile(r"\0--env[=\0]([^\0:]+):")


def main() -> None:
    from harness_gym.cli.app import app

    warnings.showwarning = _show_warning
    try:
        _find_users_modules()
        app(prog_name="harness-gym")
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            print("Stopped. Episodes that had finished are kept in any --out.", file=sys.stderr)
        raise
    except Exception as error:
        import gymnasium

        from harness_gym.envs.sandbox import SandboxError
        from harness_gym.policies import ModelError
        from harness_gym.rollouts import CollectionError
        from harness_gym.storage.downloads import DownloadError
        from harness_space import UsageError

        is_users = isinstance(error, UsageError | OSError | gymnasium.error.Error)
        failures = (CollectionError, DownloadError, ModelError, SandboxError)
        if not is_users and not isinstance(error, failures):
            raise
        message = " ".join(str(error).split())
        if isinstance(error, gymnasium.error.NameNotFound):
            message += " (For a family of your own, give --env MODULE:ID.)"
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2 if is_users else 1)


def _find_users_modules() -> None:
    """Lets `--env my_module:Id-v0` name a file in the current folder, as `python -m` would."""
    from importlib.util import find_spec

    if match := _ENV_IN_A_MODULE.search("\0".join(sys.argv)):
        sys.path.append(os.getcwd())
        module = match[1]
        try:
            is_there = not module.endswith(".py") and find_spec(module) is not None
        except ImportError:
            is_there = False
        if not is_there:
            from harness_space import UsageError

            hint = "; name it without its folder or .py" if re.search(r"/|\.py$", module) else ""
            raise UsageError(f"there is no module {module!r} in this folder or installed{hint}")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
