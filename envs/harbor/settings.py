"""What the user allows a Harbor task, and what a task gets as a result."""

from dataclasses import dataclass, replace

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.harbor.config import AgentSection, Verifier
from harness_gym.envs.harbor.tasks import HarborTask
from harness_gym.envs.sandbox.container.engine import Engine, Image, find_engine
from harness_gym.envs.sandbox.diagnostics import fixes
from harness_gym.envs.sandbox.errors import SandboxError
from harness_space import UsageError

# These tasks install packages and compile, which a workspace's limits leave no room for.
_DISK_BYTES, _PROCESSES = 10 * 2**30, 2048


@dataclass(frozen=True)
class Settings:
    limits: Limits
    policy_network: bool | str = False
    checker_network: bool | str = False
    force_build: bool = False
    host_variables: tuple[str, ...] = ()

    @property
    def engine(self) -> Engine:
        try:
            return find_engine()
        except SandboxError as error:
            advice = " ".join(fixes([f"container: {error}"]))
            raise UsageError(f"Harbor tasks need docker or podman ({error}). {advice}") from None

    def image(self, task: HarborTask) -> Image:
        environment = task.config.environment
        if environment.docker_image and not (self.force_build and task.has_dockerfile):
            return self.engine.image(environment.docker_image, environment.build_timeout_sec)
        return self.engine.built_image(task.folder / task.context, environment.build_timeout_sec)

    def network(self, task: HarborTask, phase: AgentSection | Verifier) -> str:
        """Empty unless the task asks for one and the user allows it."""
        allowed = self.policy_network if isinstance(phase, AgentSection) else self.checker_network
        if not allowed or task.config.network_mode(phase) == "no-network":
            return ""
        return self.engine.default_network if allowed is True else str(allowed)

    def limits_of(self, task: HarborTask) -> Limits:
        """The task's own take the place of those that the user has left at their defaults."""
        environment, defaults = task.config.environment, Limits()
        own = {
            "memory_bytes": environment.memory_bytes or defaults.memory_bytes,
            "disk_bytes": environment.storage_bytes or _DISK_BYTES,
            "processes": _PROCESSES,
            "command_seconds": task.config.agent.timeout_sec or defaults.command_seconds,
            "checker_seconds": task.config.verifier.timeout_sec,
        }
        unset = {name for name in own if getattr(self.limits, name) == getattr(defaults, name)}
        return replace(self.limits, **{name: own[name] for name in unset})  # type: ignore[arg-type]
