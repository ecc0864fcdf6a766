"""What a policy is told about a Harbor task."""

from harness_gym.envs.clawgym import tools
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
