"""What a policy is told about a Harbor task, and how ClawGym's tools work in its folder."""

from collections.abc import Iterator

from harness_gym.envs.clawgym import tools
from harness_gym.envs.sandbox.layout import WORKSPACE
from harness_gym.envs.sandbox.sandbox import Files
from harness_space import Briefing

NOTES = "/logs/agent/notes"


def briefing(instruction: str, workdir: str, has_network: bool, skills: str | None) -> Briefing:
    rules = [
        f"You work in a container. The workspace is {workdir}, and relative paths start there.",
        "Programs can reach the network."
        if has_network
        else "There is no network, so use what is already installed.",
    ]
    if skills:
        rules.append(f"Each folder in {skills} holds a skill, which its SKILL.md describes.")
    return Briefing(instruction, tools.ONLINE_TOOLS if has_network else tools.TOOLS, tuple(rules))


class Workdir:
    """ClawGym's path stands for `path`, unless the task has a use of its own for it."""

    def __init__(self, path: str, instruction: str, has_clawgym_path: bool) -> None:
        self.path = path
        self._meant = WORKSPACE if has_clawgym_path or WORKSPACE in instruction else path

    def inward(self, text: str) -> str:
        return text.replace(WORKSPACE, self._meant)


class WorkdirFiles:
    def __init__(self, files: Files, workdir: Workdir) -> None:
        self._files, self._inward = files, workdir.inward

    def read(self, path: str, max_bytes: int) -> str:
        return self._files.read(self._inward(path), max_bytes)

    def write(self, path: str, text: str) -> None:
        self._files.write(self._inward(path), text)

    def tree(self, path: str, max_depth: int, max_entries: int) -> list[str]:
        return self._files.tree(self._inward(path), max_depth, max_entries)

    def texts(
        self, paths: list[str], max_bytes: int, total_bytes: int
    ) -> Iterator[tuple[str, str]]:
        return self._files.texts(paths, max_bytes, total_bytes)
