"""The parts of `task.toml` that bear on an episode, with Harbor's own defaults."""

import os
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from harness_gym.envs.clawgym.task import BrokenTask

NetworkMode = Literal["public", "no-network", "allowlist"]
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Size = Annotated[str, Field(pattern=r"^\s*\d+(\.\d+)?\s*[GMKgmk]\s*$")]
_FROM_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")


class Healthcheck(BaseModel):
    command: str
    interval_sec: float = 5
    timeout_sec: _Seconds = 30
    start_period_sec: float = 0
    start_interval_sec: float = 5
    retries: int = 3


class Environment(BaseModel):
    build_timeout_sec: _Seconds = 600
    docker_image: str | None = None
    workdir: str | None = None
    env: dict[str, str] = {}
    skills_dir: str | None = None
    healthcheck: Healthcheck | None = None
    network_mode: NetworkMode | None = None
    memory_mb: int | None = None
    storage_mb: int | None = None
    os: str = "linux"
    gpus: int | None = None
    tpu: Any = None
    mcp_servers: list[Any] = []
    # What earlier schemas had for `network_mode`, `memory_mb` and `storage_mb`.
    allow_internet: bool = True
    memory: _Size | int | None = None
    storage: _Size | int | None = None

    @property
    def memory_bytes(self) -> int:
        return _bytes(self.memory_mb, self.memory)

    @property
    def storage_bytes(self) -> int:
        return _bytes(self.storage_mb, self.storage)


class AgentSection(BaseModel):
    timeout_sec: _Seconds | None = None
    user: str | int | None = None
    network_mode: NetworkMode | None = None


class Collect(BaseModel):
    command: str
    timeout_sec: _Seconds = 60
    user: str | int | None = None


class Artifact(BaseModel):
    source: str
    exclude: list[str] = []


def _as_table(artifact: object) -> object:
    return {"source": artifact} if isinstance(artifact, str) else artifact


class Verifier(BaseModel):
    timeout_sec: _Seconds = 600
    user: str | int | None = None
    network_mode: NetworkMode | None = None
    env: dict[str, str] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Collect] = []

    @property
    def is_separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class Solution(BaseModel):
    env: dict[str, str] = {}


class TaskConfig(BaseModel):
    environment: Environment = Environment()
    agent: AgentSection = AgentSection()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    artifacts: list[Annotated[Artifact, BeforeValidator(_as_table)]] = []
    steps: list[Any] | None = None

    def network_mode(self, phase: AgentSection | Verifier) -> NetworkMode:
        environment = (isinstance(phase, Verifier) and phase.environment) or self.environment
        default: NetworkMode = "public" if environment.allow_internet else "no-network"
        return phase.network_mode or environment.network_mode or default


def resolved(variables: Mapping[str, str], allowed: Collection[str]) -> dict[str, str]:
    """Fills in `${NAME}` and `${NAME:-default}`. A task reads only the `allowed` names of ours."""
    values = dict(variables)
    for name, value in variables.items():
        if template := _FROM_HOST.fullmatch(value):
            wanted, default = template.groups()
            values[name] = os.environ.get(wanted, default) if wanted in allowed else default
            if values[name] is None:
                raise BrokenTask(
                    f"the task asks for this machine's variable {wanted}; set it, and name it in "
                    "host_variables="
                )
    return values


def _bytes(megabytes: int | None, older: str | int | None) -> int:
    """0 if the task states none."""
    if megabytes or not isinstance(older, str):
        return max(megabytes or 0, 0) * 2**20
    size = older.strip().upper()
    return int(float(size[:-1]) * (1 << {"K": 10, "M": 20, "G": 30}[size[-1]]))
