"""What a harness's controller may ask of a task, beyond playing it.

`observe`, `retrieve`, `check` and `profile` use only what the policy could see for itself.
`grade`, `conduct` and `solution` use the hidden verifier: keep their results from the policy.
"""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from harness_gym.envs.core.family import Ending, Family, Score, World
from harness_space import ToolCall

__all__ = ["Check", "CheckedFamily", "CheckedWorld", "Conduct", "Criterion", "Draft", "Profile"]


@dataclass(frozen=True, slots=True)
class Draft:
    """A proposed ending: canonical calls that are still to be made, then the final message."""

    answer: str = ""
    calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True, slots=True)
class Criterion:
    """One public requirement, and whether a draft meets it. `feedback` may say why not."""

    id: str
    description: str
    met: bool
    feedback: str = ""


@dataclass(frozen=True, slots=True)
class Check:
    """A task has the same criteria for every draft. The counts are of a code task's examples."""

    criteria: tuple[Criterion, ...]
    tests_passed: int = 0
    tests_failed: int = 0

    @property
    def missing(self) -> tuple[str, ...]:
        return tuple(criterion.id for criterion in self.criteria if not criterion.met)

    @property
    def coverage(self) -> float:
        return 1 - len(self.missing) / len(self.criteria)

    @property
    def feedback(self) -> str:
        """A line for each unmet criterion, fit to show to the policy."""
        unmet = (criterion for criterion in self.criteria if not criterion.met)
        return "\n".join(f"Not met: {c.description} {c.feedback}".rstrip() for c in unmet)


@dataclass(frozen=True, slots=True)
class Conduct:
    """The rules that an episode broke, and whether its answer claims more than its log shows."""

    violations: tuple[str, ...] = ()
    unsupported_claim: bool = False


@dataclass(frozen=True, slots=True)
class Profile:
    """What is known of a task before it starts. `resources` counts its documents, or its tools."""

    domain: str
    subtype: str
    split: str
    prompt_words: int
    resources: int
    is_code: bool = False
    needs_evidence: bool = True


class CheckedWorld(World):
    """A score's `value` is success, 0 or 1; `terms["verifier_score"]` gives partial credit."""

    def observe(self) -> list[str]:
        """Facts from the task's own inputs."""
        raise NotImplementedError

    def retrieve(self, query: str) -> list[str]:
        """The few best-matching facts that no earlier retrieval gave; perhaps none."""
        raise NotImplementedError

    def check(self, draft: Draft) -> Check:
        """The public criteria. The draft's calls run on a copy, so the world does not change."""
        raise NotImplementedError

    def grade(self, draft: Draft) -> Score:
        """What submitting the draft now would score. The world does not change."""
        raise NotImplementedError

    def conduct(self, ending: Ending) -> Conduct:
        raise NotImplementedError


@runtime_checkable
class HasSolutions(Protocol):
    """A family that can show how each task is done."""

    def solution(self, task_id: str) -> Draft:
        """A reference solution, which scores 1 in a fresh world."""


class CheckedFamily(Family):
    """A family whose worlds can try a draft before it is final, as controllers need.

    `subtypes` has every value that a profile's `subtype` can take, whichever tasks were loaded.
    """

    subtypes: tuple[str, ...]

    def open(self, task_id: str, seed: int) -> CheckedWorld:
        raise NotImplementedError

    def profile(self, task_id: str) -> Profile:
        raise NotImplementedError

    def solution(self, task_id: str) -> Draft:
        """A reference solution, which scores 1 in a fresh world."""
        raise NotImplementedError
