"""Finds and reads the task folders of a Harbor set."""

import os
import re
import tomllib
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from pydantic import ValidationError

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.clawgym.task_files import MAX_TEXT_BYTES, breaking_one_task, read_tree
from harness_gym.envs.harbor.config import AgentSection, TaskConfig
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.storage.ignored_files import is_ignored
from harness_space import UsageError

_CONFIG = "task.toml"
_MOST_FOLDER_BYTES = 2**30
_CANARY = re.compile(r"<!--.*canary.*-->|#.*canary.*", re.IGNORECASE)


@dataclass(frozen=True)
class HarborTask:
    """`context` is the folder from which its image is built."""

    id: str
    folder: Path
    config: TaskConfig
    context: str = "environment"

    @property
    def has_oracle(self) -> bool:
        return (self.folder / "solution/solve.sh").is_file()

    @property
    def has_dockerfile(self) -> bool:
        return (self.folder / self.context / "Dockerfile").is_file()

    @property
    def bundles_tests(self) -> bool:
        """Whether its checker has an image of its own, which then holds `/tests`."""
        verifier = self.config.verifier
        named = verifier.environment and verifier.environment.docker_image
        return verifier.is_separate and bool(named or (self.folder / "tests/Dockerfile").is_file())

    def for_checker(self) -> "HarborTask":
        """As a task whose environment is the checker's, and whose agent is the checker."""
        verifier = self.config.verifier
        own = verifier.environment
        if self.bundles_tests:
            image = own.docker_image if own else None
        else:
            image = self.config.environment.docker_image
        environment = (own or self.config.environment).model_copy(update={"docker_image": image})
        agent = AgentSection(user=verifier.user, network_mode=verifier.network_mode)
        config = self.config.model_copy(update={"environment": environment, "agent": agent})
        return replace(self, config=config, context="tests" if self.bundles_tests else self.context)

    def tests(self) -> list[TaskFile]:
        if not self.bundles_tests:
            return self.files("tests", "test.sh")
        return self.files("tests") if (self.folder / "tests").is_dir() else []

    def instruction(self) -> str:
        """Without the canary lines at its top, as Harbor shows it."""
        lines = _text(self.folder / "instruction.md").split("\n")
        lines = list(dropwhile(lambda line: _CANARY.fullmatch(line.strip()), lines))
        if not (text := "\n".join(dropwhile(lambda line: not line.strip(), lines))):
            raise BrokenTask(f"{self.folder / 'instruction.md'} is empty")
        return text

    def files(self, name: str, needed: str = "") -> list[TaskFile]:
        """Those of one of its folders, which must have the script `needed`."""
        if needed and not (self.folder / name / needed).is_file():
            raise BrokenTask(f"{self.folder} has no {name}/{needed}")
        return read_tree(self.folder / name, "", _MOST_FOLDER_BYTES)

    def unsupported(self, policy_network: bool, checker_network: bool) -> list[str]:
        """What it asks for that we do not offer."""
        config, checker = self.config, self.for_checker()
        environments = (config.environment, checker.config.environment)
        phases = ((policy_network, config.agent), (checker_network, config.verifier))
        asked = {
            "Docker Compose": any(
                (self.folder / each.context / "docker-compose.yaml").exists()
                for each in (self, checker)
            ),
            "several steps": config.steps,
            "a GPU": any(each.gpus for each in environments),
            "a TPU": any(each.tpu for each in environments),
            "Windows": any(each.os.lower() == "windows" for each in environments),
            "MCP servers": config.environment.mcp_servers,
            "a network that is limited to some hosts": any(
                allowed and config.network_mode(phase) == "allowlist" for allowed, phase in phases
            ),
        }
        return [name for name, is_asked in asked.items() if is_asked]


def is_harbor_set(tasks: object) -> bool:
    if not isinstance(tasks, str | os.PathLike) or not (top := Path(tasks).expanduser()).is_dir():
        return False
    return (top / _CONFIG).is_file() or any(top.glob(f"*/{_CONFIG}"))


def task_folders(tasks: str | os.PathLike[str] | None) -> dict[str, Path]:
    """By id. `tasks` is a folder of tasks, or one task's folder."""
    if not tasks:
        raise UsageError("the Harbor family has no tasks of its own; give tasks= a folder of them")
    top = Path(os.path.abspath(os.path.expanduser(tasks)))
    if not top.is_dir():
        raise UsageError(f"{top} is not a folder")
    if (top / _CONFIG).is_file():
        return {top.name: top}
    found = sorted(path.parent for path in top.glob(f"*/{_CONFIG}"))
    folders = {folder.name: folder for folder in found if not is_ignored(folder.name)}
    if not folders:
        raise UsageError(f"{top} holds no Harbor tasks: none of its folders has a {_CONFIG}")
    return folders


def load_task(folder: Path) -> HarborTask:
    path = folder / _CONFIG
    try:
        config = TaskConfig.model_validate(tomllib.loads(_text(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BrokenTask(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise BrokenTask(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    return HarborTask(folder.name, folder, config)


@breaking_one_task()
def _text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise BrokenTask(f"{path} is larger than 16 MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BrokenTask(f"{path} is not UTF-8 text") from None
