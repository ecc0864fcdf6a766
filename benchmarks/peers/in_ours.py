"""The job in harness-gym: `register_tasks`, under the base harness."""

import job

from harness_gym import register_tasks
from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import Job, collect, read_records


def get_contact(state, contact_id: str) -> str:
    """Show one contact.

    Args:
        contact_id: The contact's id.
    """
    state["look_ups"] += 1
    return job.CONTACT


def add_note(contact_id: str, text: str) -> str:
    """Add a note to a contact.

    Args:
        contact_id: The contact's id.
        text: What the note says.
    """
    return "Added."


TASKS = [{"id": str(n), "prompt": job.prompt(n)} for n in range(job.CONCURRENCY + job.EPISODES)]
ENV = register_tasks(
    "Contacts",
    TASKS,
    tools=[get_contact, add_note],
    prompt=job.SYSTEM,
    setup=lambda task: {"look_ups": 0},
    score=lambda task, state, answer: job.is_solved(state["look_ups"], answer),
)


def play(episodes, folder):
    policy = OpenAIPolicy("scripted", job.URL, "none")
    jobs = [Job(task["id"], "S0T0O0C0W0", 0) for task in TASKS[:episodes]]
    out = folder / "episodes.jsonl"
    list(collect(ENV, policy, jobs, out=out, concurrency=job.CONCURRENCY, processes=1))


def read(folder):
    return [(len(record.steps), record.score) for record in read_records(folder)]


if __name__ == "__main__":
    job.report("harness-gym", play, read)
