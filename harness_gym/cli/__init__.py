"""The `harness-gym` command.

Exit codes: 0 for success, 1 when the work itself failed, 2 for a mistake in what was asked, and 130
after Ctrl-C. Each command imports what it needs when it runs, so that `--help` is quick.
"""

import sys
import warnings
from typing import Any


def main() -> None:
    from harness_gym.cli.app import app

    warnings.showwarning = _show_warning
    try:
        app(prog_name="harness-gym")
    except Exception as error:
        import gymnasium

        from harness_gym.envs.downloads import DownloadError
        from harness_gym.envs.sandbox import SandboxError
        from harness_gym.policies import ModelError
        from harness_gym.rollouts import CollectionError
        from harness_space import UsageError

        is_users = isinstance(error, UsageError | OSError | gymnasium.error.Error)
        failures = (CollectionError, DownloadError, ModelError, SandboxError)
        if not is_users and not isinstance(error, failures):
            raise
        print(f"error: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(2 if is_users else 1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
