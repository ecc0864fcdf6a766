"""A tiny family with no sandbox: add numbers to a tally until it is 20."""

from harness_gym.envs import Briefing, HarnessEnv, Score, ToolResult, ToolSpec

ADD = ToolSpec("add_to_tally", "Increase the running total.", {"amount": {"type": "integer"}})
ECHO = ToolSpec("say_back", "Repeat some words.", {"text": {"type": "string"}})


class TallyWorld:
    def __init__(self, task_id):
        self.briefing = Briefing(f"Task {task_id}: reach 20. {{{{ 7 * 7 }}}}", (ADD, ECHO))
        self.total = 0

    def call(self, call):
        if call.tool == ECHO.name:
            return ToolResult(call.arguments["text"])
        self.total += call.arguments["amount"]
        return ToolResult(f"The total is {self.total}.")

    def score(self, ending):
        return Score(min(max(self.total / 20, 0), 1))

    def close(self):
        pass


class Tally:
    source = "tally"

    def __init__(self, tasks, runtime, count=6):
        self.task_ids = [f"t{number}" for number in range(count)]

    def open(self, task_id, seed):
        return TallyWorld(task_id)

    def close(self):
        pass


def tally_env(**arguments):
    return HarnessEnv(Tally, **arguments)
