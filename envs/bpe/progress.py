"""Progress: the subgoals of one episode."""

from dataclasses import dataclass

from harness_gym.envs.bpe.wording import folded, one_line

MOST_SUBGOALS = 8


@dataclass(slots=True)
class Subgoal:
    """`status` is open, partial, complete or blocked."""

    text: str
    status: str = "open"


class Progress:
    def __init__(self) -> None:
        self.subgoals: list[Subgoal] = []

    def commit(self, text: str) -> None:
        """Moving on marks what was under way complete. Nothing checks that it is."""
        for subgoal in self.subgoals:
            if subgoal.status in ("open", "partial"):
                subgoal.status = "complete"
        if text := one_line(text):
            self._entry(text)

    def report(self, objective: str, status: str) -> None:
        """Belief's view of the whole task, where "none" is no news."""
        entry = self._entry(one_line(objective))
        if status != "none":
            entry.status = status

    def unfinished(self) -> list[str]:
        return [subgoal.text for subgoal in self.subgoals if subgoal.status != "complete"]

    def render(self) -> str:
        lines = [f"- [{subgoal.status}] {subgoal.text}" for subgoal in self.subgoals]
        return "\n".join(["Plan:", *lines]) if lines else "The plan is empty."

    def _entry(self, text: str) -> Subgoal:
        for subgoal in self.subgoals:
            if folded(subgoal.text) == folded(text):
                return subgoal
        if len(self.subgoals) == MOST_SUBGOALS:
            finished = (n for n, each in enumerate(self.subgoals) if each.status == "complete")
            del self.subgoals[next(finished, 0)]
        self.subgoals.append(Subgoal(text))
        return self.subgoals[-1]
