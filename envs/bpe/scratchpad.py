"""One episode's three stores, and the four verbs that reach them."""

from collections import Counter
from dataclasses import dataclass

from harness_gym.envs.bpe.bank import MOST_NOTES, SkillBank
from harness_gym.envs.bpe.belief import Domain
from harness_gym.envs.bpe.options import Options
from harness_gym.envs.bpe.retrieval import Recalled, retrieve
from harness_gym.envs.bpe.wording import folded, one_line
from harness_space import ToolCall, ToolResult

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


_LONGEST_QUERY = 20_000


class Scratchpad:
    """The bank is only read. `notes` and `usage` wait for the next consolidation.

    `plan_shown` and `hints_shown` are the answers that stay in a prompt which is rebuilt.
    """

    def __init__(self, domain: Domain, bank: SkillBank, options: Options) -> None:
        self.progress = Progress()
        self.notes: list[str] = []
        self.usage: Counter[str] = Counter()
        self.plan_shown = self.hints_shown = ""
        self._domain, self._bank, self._options = domain, bank, options
        self._last_action = ""
        if options.mode == "always_on":
            self.progress.report(domain.objective, "none")

    def observe(self, call: ToolCall, result: ToolResult) -> None:
        domain, belief = self._domain, self._domain.belief
        belief.step += 1
        before, rejected = belief.changes, domain.is_rejected(result)
        if not rejected:
            domain.observe(call, result)
        if failed := rejected or bool(result.exit_code):
            status = "blocked"
        else:
            status = "complete" if result.done else "partial" if belief.changes > before else "none"
        self.progress.report(domain.objective, status)
        action = one_line(domain.action(call.tool, call.arguments), 120)
        self._last_action = f"Last action: {action} ({'failed' if failed else 'ok'})"

    def track(self, query: str) -> str:
        belief = self._domain.belief
        return belief.track(query) if query.strip() else belief.render(self._focus())

    def commit(self, subgoal: str) -> str:
        self.progress.commit(subgoal)
        self.plan_shown = self.progress.render()
        return self.plan_shown

    def recall(self, query: str) -> str:
        recalled = self._retrieve(query.strip() or self._domain.objective)
        self.hints_shown = recalled.hints() or self.hints_shown
        return recalled.render()

    def note(self, insight: str) -> str:
        if not (insight := one_line(insight)):
            return "That was empty, so nothing was saved."
        if (line := f"[{self._domain.task_type}] {insight}") in self.notes:
            return "That is already saved."
        self.notes = [*self.notes, line][-MOST_NOTES:]
        return "Saved for later tasks."

    def everything(self) -> str:
        """Each store that is on, for `always_on`."""
        options, parts = self._options, [self._last_action]
        if options.belief:
            parts.append(self._domain.belief.render(self._focus()))
        if options.plan:
            parts.append(self.progress.render())
        if options.experience:
            parts.append(self._retrieve(self._domain.objective, everything=True).render())
        return "\n".join(filter(None, parts))

    def _focus(self) -> list[str]:
        return self.progress.unfinished() if self._options.plan else []

    def _retrieve(self, query: str, everything: bool = False) -> Recalled:
        domain = self._domain
        top_k = self._options.top_k or domain.top_k
        recalled = retrieve(self._bank, domain.task_type, query[:_LONGEST_QUERY], top_k, everything)
        self.usage.update(recalled.ids())
        return recalled
