"""What it costs to put an agent with a loop of its own behind an env.

The agent is a bare HTTP loop and the policy is a script. All CPU time outside `run` counts as ours.
Then many episodes run at once, and memory, descriptors and processes must stay flat.
"""

import argparse
import http.client
import json
import resource
import statistics
import sys
import tempfile
import threading
import time
from urllib.parse import urlsplit

from soak import footprint, grown

from harness_gym import register_agent
from harness_gym.rollouts import Job, collect

TURNS, MOST_MILLISECONDS = 20, 3
SCHEMA = {"type": "object", "properties": {"text": {"type": "string", "description": "Any text."}}}
TOOL = {"name": "echo_text", "description": "Repeats a text.", "parameters": SCHEMA}


def run(task, state, model):
    """Its answer is the CPU time that it took."""
    started = time.process_time()
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Echo."}]
    request = {"messages": messages, "tools": [{"type": "function", "function": TOOL}]}
    server = http.client.HTTPConnection(urlsplit(model.base_url).netloc)
    while True:
        headers = {"Authorization": f"Bearer {model.api_key}"}
        server.request("POST", "/v1/chat/completions", json.dumps(request).encode(), headers)
        messages.append(reply := json.load(server.getresponse())["choices"][0]["message"])
        if "tool_calls" not in reply:
            return time.process_time() - started
        [call] = reply["tool_calls"]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "word " * 40})


def script(turns, before_answering=bool):
    def policy(observation):
        if sum(message["role"] == "tool" for message in observation["messages"]) == turns - 1:
            before_answering()
            return "Done."
        tools = (each["function"] for each in observation["tools"])
        tool = next(each for each in tools if "Repeats" in each["description"])
        arguments = json.dumps(dict.fromkeys(tool["parameters"]["properties"], "hello"))
        call = {"id": "1", "function": {"name": tool["name"], "arguments": arguments}}
        return {"role": "assistant", "content": "", "tool_calls": [call]}

    return policy


ENV = register_agent("Echo", ["Echo."], run, score=lambda task, state, answer: answer > 0)


def play(episodes, turns, harness, concurrency, **options):
    jobs = (Job("task-1", harness, seed) for seed in range(episodes))
    for record in collect(ENV, script(turns, **options), jobs, concurrency=concurrency):
        if (record.score, record.turns) != (1, turns):
            sys.exit(f"an episode failed: {record.error or record.detail}")
        yield record


def cpu_seconds():
    used = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return [each.ru_utime + each.ru_stime for each in used]


def milliseconds_a_turn(harness, episodes=100):
    """In this process, in forking and ending the episodes' own, and in the agent."""
    list(play(2, TURNS, harness, 1))
    before = cpu_seconds()
    agent = sum(float(each.evidence["answer"]) for each in play(episodes, TURNS, harness, 16))
    here, forked = (now - then for now, then in zip(cpu_seconds(), before, strict=True))
    return [1000 * seconds / (episodes * TURNS) for seconds in (here, forked - agent, agent)]


def soak(episodes, concurrency):
    """The median footprint in each tenth of the run, and what was left at the end.

    Episodes wait for each other, so each footprint is taken while all of them are running.
    """
    waves, samples = -(-episodes // concurrency), []
    with tempfile.TemporaryDirectory() as empty:
        before = footprint(empty)
        all_running = threading.Barrier(concurrency, lambda: samples.append(footprint(empty)), 600)
        for _ in play(
            waves * concurrency, 2, "S1T2O1", concurrency, before_answering=all_running.wait
        ):
            pass
        after = footprint(empty)
    parts = (samples[n * waves // 10 : (n + 1) * waves // 10] for n in range(10))
    tenths = [
        {key: round(statistics.median(each[key] for each in part)) for key in before}
        for part in filter(None, parts)
    ]
    return tenths, {key: after[key] - before[key] for key in ("descriptors", "processes")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=5120)
    parser.add_argument("--concurrency", type=int, default=128)
    flags, has_failed = parser.parse_args(), False
    for harness in ("S0T0O0", "S2T2O2"):
        here, forking, agent = milliseconds_a_turn(harness)
        print(
            f"{harness}: {here + forking:.2f} ms of our CPU a turn, of which {forking:.2f} is for "
            f"the episode's process. The agent took {agent:.2f}."
        )
        has_failed |= here + forking > MOST_MILLISECONDS
    if flags.episodes:
        tenths, left = soak(flags.episodes, flags.concurrency)
        for number, tenth in enumerate(tenths, 1):
            print(f"tenth {number:2}", tenth)
        print("left at the end", left, "grown", grown(tenths))
        has_failed |= any(left.values()) or any(grown(tenths))
    sys.exit(has_failed)
