"""A whole study in one file: it plays each task twice, and reports the disagreement."""

from collections import defaultdict

from harness_gym.envs import HarnessEnv
from harness_gym.report import Result, Section, Table
from harness_gym.rollouts import Job
from harness_gym.runs import Plan, Run, Study


class Disagreement(Result):
    scores: dict[str, list[float]]

    def sections(self) -> list[Section]:
        pairs = {task: own for task, own in self.scores.items() if len(own) == 2}
        rows = [[task, *own] for task, own in sorted(pairs.items()) if own[0] != own[1]]
        text = f"The two scores differ on {len(rows)} of {len(pairs)} tasks."
        table = Table("", ["Task", "Lower", "Higher"], rows)
        return [Section("Disagreement", text, [table], replaces_findings=True)]


class Repeat(Study[Disagreement]):
    kind = "repeat"

    harness: str | None = None
    """The harness to play under. Default: the base."""

    def plan(self, env: HarnessEnv) -> Plan:
        harness = self.harness or env.space.base.name
        return Plan([Job(task, harness, self.seed) for task in self.sample(env.task_ids)] * 2)

    def run(self, run: Run) -> Disagreement:
        scores = defaultdict(list)
        for record in run.play(run.plan.jobs):
            if record.score is not None:
                scores[record.task].append(record.score)
        return Disagreement(scores={task: sorted(own) for task, own in scores.items()})
