"""Writes tasks in PinchBench's and JobBench's formats, and scripts their judges."""

import json

GRADER = """\
def grade(transcript, workspace_path):
    from pathlib import Path
    print("noise")
    answer = Path(workspace_path, "answer.txt")
    return {
        "exists": answer.is_file(),
        "right": 1.0 if answer.is_file() and answer.read_text() == "42\\n" else 0.0,
        "note": "not a number",
    }
"""
RUBRICS = [
    {"rubric": "States the total", "weight": 3, "criterion": ["Says 42", "Names the unit"]},
    {"rubric": "Has a plot of it", "weight": 1, "criterion": "Shows a histogram"},
]


def pinchbench_text(kind="automated", front="", grader=GRADER):
    return f"""\
---
id: anything
grading_type: {kind}
{front or "workspace_files: []"}
---

## Prompt

Write 42 to answer.txt, café.

```
## Not a section
```

## Expected Behavior

It writes the file.

## Automated Checks

```python
{grader}```

## LLM Judge Rubric

### Criterion 1: Neatness (Weight: 100%)
"""


def write_pinchbench(clone, name="task_01", **options):
    (clone / "tasks").mkdir(parents=True, exist_ok=True)
    (clone / f"tasks/{name}.md").write_text(pinchbench_text(**options))
    return clone


def write_jobbench(folder, rubrics=RUBRICS):
    (folder / "task_folder").mkdir(parents=True)
    (folder / "task_folder/TASK_INSTRUCTIONS.txt").write_text("Report the total.")
    (folder / "task_card.md").write_text("# A brief that the agent must not see")
    (folder / "RUBRICS.json").write_text(json.dumps({"rubrics": rubrics}))
    return folder


class ScriptedJudge:
    """Gives its replies in turn, then repeats the last. `questions` keeps what it was asked."""

    def __init__(self, *replies):
        self.replies, self.questions = replies, []

    def __call__(self, observation):
        reply = self.replies[min(len(self.questions), len(self.replies) - 1)]
        self.questions.append(observation["messages"][1]["content"])
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, str) else json.dumps(reply)
