"""The job in inspect_ai: `use_tools` and `generate`, its plainest loop, with no display."""

import job
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import store


@tool
def get_contact():
    async def execute(contact_id: str) -> str:
        """Show one contact.

        Args:
            contact_id: The contact's id.
        """
        store().set("look_ups", store().get("look_ups", 0) + 1)
        return job.CONTACT

    return execute


@tool
def add_note():
    async def execute(contact_id: str, text: str) -> str:
        """Add a note to a contact.

        Args:
            contact_id: The contact's id.
            text: What the note says.
        """
        return "Added."

    return execute


@scorer(metrics=[mean()])
def solved():
    async def score(state, target):
        return Score(value=int(job.is_solved(state.store.get("look_ups"), state.output.completion)))

    return score


def play(episodes, folder):
    task = Task(
        dataset=[Sample(job.prompt(number)) for number in range(episodes)],
        solver=[system_message(job.SYSTEM), use_tools(get_contact(), add_note()), generate()],
        scorer=solved(),
    )
    model = get_model("openai-api/local/scripted", base_url=job.URL, api_key="none", memoize=False)
    # `log_realtime` only feeds its live viewer, which the other two do not have.
    quiet = {"display": "none", "log_realtime": False}
    at_once = {"max_connections": job.CONCURRENCY, "max_samples": job.CONCURRENCY}
    eval(task, model, log_dir=str(folder), **quiet, **at_once)


def read(folder):
    [log] = folder.glob("*.eval")
    return [
        (sum(each.role == "assistant" for each in sample.messages), sample.scores["solved"].value)
        for sample in read_eval_log(log).samples
    ]


if __name__ == "__main__":
    job.report("inspect-ai", play, read)
