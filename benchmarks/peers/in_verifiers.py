"""The job in verifiers: a taskset, and a harness of one's own that runs in its process.

This is its cheapest form. Its bundled harnesses start a program for each episode, and reach the
tools over MCP.
"""

import asyncio
import json

import job
import verifiers.v1 as vf
from openai import AsyncOpenAI, DefaultAsyncHttpxClient
from verifiers.v1.cli.eval.runner import run_eval
from verifiers.v1.configs.cli.eval import EvalConfig

__all__ = ["Contacts", "ToolLoop"]


def schema(name, description, **arguments):
    typed = {key: {"type": "string", "description": text} for key, text in arguments.items()}
    parameters = {"type": "object", "properties": typed, "required": list(arguments)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


ID = "The contact's id."
TOOLS = [
    schema("get_contact", "Show one contact.", contact_id=ID),
    schema("add_note", "Add a note to a contact.", contact_id=ID, text="What the note says."),
]
clients = {}


def get_contact(state, contact_id):
    state["look_ups"] = state.get("look_ups", 0) + 1
    return job.CONTACT


def add_note(state, contact_id, text):
    return "Added."


FUNCTIONS = {"get_contact": get_contact, "add_note": add_note}


class Request(vf.Task[vf.TaskData]):
    @vf.reward
    async def solved(self, trace: vf.Trace) -> float:
        return float(job.is_solved(trace.info.get("look_ups"), trace.last_reply))


class ContactsConfig(vf.TasksetConfig):
    count: int = 1


class Contacts(vf.Taskset[Request, ContactsConfig]):
    def load(self):
        for number in range(self.config.count):
            data = vf.TaskData(prompt=job.prompt(number), system_prompt=job.SYSTEM)
            yield Request(data, self.config.task)


class ToolLoop(vf.Harness[vf.HarnessConfig]):
    NEEDS_CONTAINER = EXECUTES_CODE = False
    APPENDS_SYSTEM_PROMPT = True

    async def launch(self, ctx, trace, runtime, endpoint, secret, mcp_urls, data):
        # The episodes share their connections, as in the other two.
        if (loop := asyncio.get_running_loop()) not in clients:
            clients[loop] = DefaultAsyncHttpxClient()
        client = AsyncOpenAI(base_url=endpoint, api_key=secret, http_client=clients[loop])
        system, prompt = self.resolve_prompt(data)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        while True:
            asked = client.chat.completions.create(model=ctx.model, messages=messages, tools=TOOLS)
            message = (await asked).choices[0].message
            messages.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                return vf.ProgramResult(exit_code=0, stdout="", stderr="")
            for call in message.tool_calls:
                arguments = json.loads(call.function.arguments)
                result = FUNCTIONS[call.function.name](trace.info, **arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def play(episodes, folder):
    # By default it would rent a hosted sandbox, use a hosted model, and upload the results.
    agent = {"runtime": {"type": "subprocess"}, "harness": {"id": "in-verifiers"}}
    config = EvalConfig(
        env={"taskset": {"id": "in-verifiers", "count": episodes}, "agent": agent},
        model="scripted",
        client={"type": "eval", "base_url": job.URL, "api_key_var": "NO_KEY_IS_NEEDED"},
        push=False,
        rich=None,
        max_concurrent=job.CONCURRENCY,
        output_dir=folder,
    )
    asyncio.run(run_eval(config))


def read(folder):
    [log] = folder.glob("*/traces.jsonl")
    traces = [each for line in log.read_text().splitlines() for each in json.loads(line)["traces"]]
    return [(len(each["calls"]), each["rewards"]["solved"]["score"]) for each in traces]


if __name__ == "__main__":
    job.report("verifiers", play, read)
