"""Evaluates one run's model, in this process or behind a server that is started for it."""

import json
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness_gym.evaluation import Evaluation, evaluate
from harness_gym.experiment.definition import ArmRun, Experiment, Test, folder_name
from harness_gym.experiment.fairness import harnesses_of, idle_realizations, not_held_out
from harness_gym.experiment.run_state import RunState, ScoredTest, asked_of
from harness_gym.policies import OpenAIPolicy, TransformersPolicy
from harness_gym.policies.connections import Connections
from harness_gym.rollouts import CollectionError, Policy, run_episode
from harness_gym.rollouts.child_process import stopped_at_exit
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import RunSettings
from harness_gym.rollouts.worker import WorkerSetup
from harness_gym.training.launcher import free_port, gpu_sizes, is_half, visible_gpus
from harness_gym.training.plan import load_tokenizer
from harness_gym.training.recipe import ADAPTER

TESTS = "tests"
_SERVER_START_SECONDS = 1800
# Of a GPU, for a local model's batch. At its peak that takes some times as much.
_CACHE_SHARE = 0.2
_CPU_CACHE_BYTES = 2**30


def tests_to_take(run: ArmRun) -> list[str]:
    """Those too that lost episodes, as to an outage, or whose held-out set has changed."""
    scored = RunState.of(run).scored_tests(run)
    return [
        name
        for name, test in run.experiment.tests.items()
        if name not in scored
        or scored[name].unscored
        or scored[name].left_out != not_held_out(run.experiment, test)
    ]


def take_test(run: ArmRun, name: str, policy: Policy) -> ScoredTest:
    """Every run meets the same tasks, harnesses and draws, since the test's seed is not its own."""
    test, folder = run.experiment.tests[name], _folder_of(run, name)
    summary = evaluate(
        policy=policy,
        out=folder,
        model=str(run),
        title=f"{run}: {name}",
        concurrency=run.experiment.evaluation.concurrency,
        processes=1 if isinstance(policy, TransformersPolicy) else None,
        **_arguments(run.experiment, test),
    )
    if summary["score"] is None:
        raise CollectionError(f"too few episodes were scored; see {folder / 'report.html'}")
    score, episodes, unscored = summary["score"], summary["episodes"], summary["unscored"]
    notes = summary.get("mixed", []), not_held_out(run.experiment, test), idle_realizations(test)
    return ScoredTest(asked_of(run, test), score, episodes, unscored, *notes)


def check_edits(run: ArmRun, name: str, keep_scores: bool) -> list[str]:
    """As the test itself would, but with no model. Returns the changes that its scores predate."""
    if not (file := _folder_of(run, name) / EPISODES).exists():
        return []
    study = Evaluation(out=file.parent, **_arguments(run.experiment, run.experiment.tests[name]))
    setup = WorkerSetup(study.env, study.env_kwargs, study.policy, run_episode)
    with RunStore(file) as store:
        store.check_edits(RunSettings(**vars(setup)), setup, keep_scores)
        return store.mixed()


def _folder_of(run: ArmRun, name: str) -> Path:
    return run.folder / TESTS / folder_name(name)


def episodes_in(experiment: Experiment, test: Test) -> int:
    return Evaluation(out=Path(), **_arguments(experiment, test)).make_plan().episodes


def _arguments(experiment: Experiment, test: Test) -> dict[str, Any]:
    if left_out := not_held_out(experiment, test):
        names = [each.name for each in harnesses_of(test) if each.name not in left_out]
        test = test.model_copy(update={"harnesses": names})
    return {**test.env.arguments, **test.model_dump(), "env": test.env.id, "base": False}


@contextmanager
def policy_for(run: ArmRun, model: str, sharing: int) -> Iterator[Policy]:
    """`sharing` is how many runs may be using the same GPU."""
    evaluation, recipe = run.experiment.evaluation, run.recipe
    if evaluation.server is None:
        yield _local(run, model, sharing)
        return
    port = free_port()
    values = {"{model}": model, "{port}": port, "{window}": recipe.tokens.window}
    values["{gpus}"] = max(len(visible_gpus()), 1)
    command = shlex.split(evaluation.server)
    for mark, value in values.items():
        command = [word.replace(mark, str(value)) for word in command]
    address = f"http://127.0.0.1:{port}/v1"
    with stopped_at_exit(command) as server:
        name = _served_model(server, address)
        # The key keeps a hosted provider's own, if it is set, from going to this server.
        policy = OpenAIPolicy(
            name,
            address,
            "none",
            temperature=evaluation.temperature,
            top_p=1.0,
            max_tokens=recipe.tokens.reply,
        )
        yield policy


def _served_model(server: "subprocess.Popen[bytes]", address: str) -> str:
    deadline = time.monotonic() + _SERVER_START_SECONDS
    with closing(Connections(address, "none")) as connections:
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, ValueError, LookupError):
                listed = json.loads(connections.request("/models", None, 10).text)
                return str(listed["data"][0]["id"])
            time.sleep(0.5)
    cause = "gave no answer in half an hour" if server.poll() is None else "ended as it started"
    raise CollectionError(f"evaluation.server {cause}")


def _local(run: ArmRun, model: str, sharing: int) -> TransformersPolicy:
    import torch
    from transformers import AutoModelForCausalLM, set_seed

    from harness_gym.policies.cpu_attention import use_cpu_attention

    recipe, cards = run.recipe, gpu_sizes(run.recipe)
    # Merged into bfloat16, much of a small update would be rounded away.
    has_adapter = run.is_trained and recipe.lora is not None
    network: Any = AutoModelForCausalLM.from_pretrained(
        run.starting_recipe.model if has_adapter else model,
        dtype=torch.bfloat16 if is_half(recipe) else torch.float32,
    )
    if has_adapter:
        network.load_adapter(str(Path(model, ADAPTER)))
        network.name_or_path = model
    use_cpu_attention(network.to("cuda" if cards else "cpu"))
    set_seed(run.seed)
    return TransformersPolicy(
        network,
        load_tokenizer(run.starting_recipe),
        recipe.tokens.reply,
        temperature=run.experiment.evaluation.temperature,
        template_kwargs=recipe.settings.get("chat_template_kwargs"),
        context_tokens=recipe.tokens.window,
        call_format=recipe.call_format,
        cache_bytes=int(_CACHE_SHARE * cards[0] / sharing) if cards else _CPU_CACHE_BYTES,
    )
