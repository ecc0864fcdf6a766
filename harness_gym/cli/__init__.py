"""The `harness-gym` command.

Exit codes: 0 for success, 1 when the work itself failed, 2 for a mistake in what was asked, and 130
after Ctrl-C.
"""

import io
import logging
import re
import sys
import warnings
from typing import Any

_INTERRUPTED = 130
_ENV_FLAG = re.compile(r"\0--env[=\0]([^\0]+)")


def main() -> None:
    from harness_gym.cli.app import app

    warnings.showwarning = _show_warning
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A user's or a model's text may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if named := _ENV_FLAG.search("\0".join(sys.argv)):
            from harness_gym.cli.env_flags import find_users_module

            find_users_module(named[1])
        app(prog_name="harness-gym")
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            print("Stopped. Episodes that had finished are kept in any --out.", file=sys.stderr)
        raise
    except Exception as error:
        import gymnasium

        from harness_gym.envs.core.transcript import printable
        from harness_gym.envs.sandbox import SandboxError
        from harness_gym.policies import ModelError
        from harness_gym.rollouts import CollectionError
        from harness_gym.rollouts.failure_limit import BrokenScorer
        from harness_gym.storage.downloads import DownloadError
        from harness_space import UsageError

        if isinstance(error, BrokenScorer):
            print(printable(f"error: {error}"), file=sys.stderr)
            sys.exit(1)
        is_users = isinstance(error, UsageError | OSError | gymnasium.error.Error)
        failures = (CollectionError, DownloadError, ModelError, SandboxError)
        if not is_users and not isinstance(error, failures):
            raise
        logging.getLogger(__name__).info("the command failed", exc_info=True)
        message = " ".join(str(error).split())
        if isinstance(error, gymnasium.error.NameNotFound):
            message += " (For a family of your own, give --env MODULE:ID.)"
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2 if is_users else 1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
