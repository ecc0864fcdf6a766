"""Plays the same jobs locally and on two Ray nodes, and writes what happened into a folder."""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from node import add_node, loopback_cluster

from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import Job, collect, run_episode
from harness_space import UsageError, harness_set
from support import own_agent
from support.model_server import ModelServer
from support.processes import eventually, running, unique_sleep
from support.scripted_models import shell_user
from support.tasks import write_task

ENV = "HarnessScaled-ClawGym-v0"
JOBS = [Job(f"t{n % 3}", each, n) for n, each in enumerate(harness_set("train"))]
AT_ONCE = 4


class Model:
    """Scores 1, 0.5 and 0 on the three tasks. It can keep episodes waiting for their answer."""

    def __init__(self):
        self.sleep = unique_sleep()
        self.hold_after(None)

    def hold_after(self, answers):
        self.answers_left, self.held, self.release = answers, 0, threading.Event()
        self.lock = threading.Lock()

    def __call__(self, request):
        work = request["messages"][1]["content"].split("Run: ")[1].split(";")[0]
        reply = shell_user(request, f"{work}; {self.sleep} &")
        if reply == "Done." and self.answers_left is not None:
            with self.lock:
                self.answers_left -= 1
                self.held += (must_wait := self.answers_left < 0)
            if must_wait:
                self.release.wait(120)
        return reply


def play_and_name_the_node(env, policy, **pins):
    import ray

    record = run_episode(env, policy, **pins)
    record.labels["node"] = ray.get_runtime_context().get_node_id()
    return record


def main(folder, server, model, cluster):
    import ray

    for number, work in enumerate(["echo 42 > answer.txt", "touch answer.txt", "true"]):
        write_task(folder / f"tasks/t{number}", user_query=f"Run: {work};")
    policy, facts = OpenAIPolicy(server.model, server.url, "none"), {}

    def run(name, jobs=JOBS, **arguments):
        given = {"env_kwargs": {"tasks": str(folder / "tasks")}, "concurrency": AT_ONCE}
        return collect(ENV, policy, jobs, out=folder / f"{name}.jsonl", **given, **arguments)

    list(run("local"))
    add_node(cluster)
    doomed = add_node(cluster)
    ray.init(cluster.address, logging_level="error")
    facts["doomed"] = doomed.node_id
    list(run("ray", ray=cluster.address))

    sums = [Job("t1", name, 0) for name in ("S0T0O0", "S1T2O1")]
    played = collect(own_agent.ENV, own_agent.reads_descriptions, sums, ray=cluster.address)
    facts["own_agent"] = [record.score for record in played]

    def kill_midway():
        assert eventually(lambda: model.held == AT_ONCE, 120)
        cluster.remove_node(doomed, allow_graceful=False)
        # The held episodes of the dead node come back from the other before any is let go.
        eventually(lambda: model.held > AT_ONCE, 60)
        facts["played_again"] = model.held - AT_ONCE
        model.release.set()

    model.hold_after(8)
    killer = threading.Thread(target=kill_midway)
    killer.start()
    list(run("killed", ray=cluster.address, play=play_and_name_the_node))
    killer.join()
    facts["no_sandbox_outlives_its_node"] = eventually(lambda: not running(model.sleep), 10)

    try:
        list(
            run(
                "mistake",
                [Job("t0", "S0T0O0C0W0", 0), Job("t7", "S0T0O0C0W0", 0)],
                ray=cluster.address,
            )
        )
    except UsageError as error:
        facts["mistake"] = str(error)

    model.hold_after(1)
    records = run("closed", ray=cluster.address)
    next(records)
    assert eventually(lambda: model.held == AT_ONCE - 1, 60)
    records.close()
    facts["no_sandbox_outlives_a_stop"] = eventually(lambda: not running(model.sleep), 10)
    model.release.set()

    ray.shutdown()
    command = [sys.executable, "-m", "harness_gym", "rollout", "--json", "--ray", cluster.address]
    command += ["--tasks", folder / "tasks", "--out", folder / "command.jsonl"]
    command += ["--model", server.model, "--base-url", server.url]
    facts["command"] = json.loads(subprocess.check_output(command))
    (folder / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    model = Model()
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short,
        loopback_cluster(short) as cluster,
        ModelServer(model) as server,
    ):
        main(Path(sys.argv[1]), server, model, cluster)
