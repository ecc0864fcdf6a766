"""Starts the checker's jail beside the policy's, so that grading need not wait for one."""

import shlex
from collections.abc import Mapping
from contextlib import suppress

from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.jail import Jail
from harness_gym.envs.sandbox.layout import HOME, Layout
from harness_gym.envs.sandbox.setting import Setting


class Standby:
    """The waiting jail has namespaces of its own, so the policy cannot see or touch it."""

    def __init__(self, setting: Setting, layout: Layout) -> None:
        self._setting, self._layout = setting, layout
        self._jail: Jail | None = None

    def prepare(self) -> None:
        # Only a jail with namespaces is slow to start.
        if self._jail is None and self._layout.remaps:
            self._jail = self._setting.stand_by(self._layout)

    def start(self, script: str, variables: Mapping[str, str]) -> Jail:
        """Runs a script from the home folder: in the waiting jail, or failing that in a new one."""
        jail, self._jail = self._jail, None
        if jail is not None:
            exports = "".join(f"export {shlex.quote(f'{k}={v}')}; " for k, v in variables.items())
            with suppress(SandboxError):
                jail.activate(f"cd {HOME} || exit; {exports}{script}\0".encode())
                return jail
        return self._setting.start(self._layout, script, HOME, variables)

    def close(self) -> None:
        jail, self._jail = self._jail, None
        if jail is not None:
            jail.close()
