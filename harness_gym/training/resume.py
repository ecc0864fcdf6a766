"""Keeps a training run from going on with the checkpoints of another."""

import os
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from harness_gym.report.transcripts import object_at
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import RunSettings, describe_run, described, differences
from harness_gym.rollouts.task_digests import TaskDigests
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped, write_json
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import Recipe, flat_settings
from harness_space import UsageError
from harness_space.hashing import stable_hash

MANIFEST = "training.json"
_DIGESTS = "digests"
_RESULTS = ("checkpoint-*", "global_step_*", "*.safetensors")
# The trainers' settings for logs, saving, validation, memory and machines, which may change.
_NOT_THE_EXPERIMENT = re.compile(
    r"(^|[._+])(logging|logger|log_(?!prob)\w+|save|eval|val|ckpt|report_to|tqdm|resume|cache|hub"
    r"|(project|experiment|run)_name|gpu|gpus|nnodes|workers|offload|checkpointing|per_device"
    r"|parallel|server|sleep|use_cpu|transfer_queue|ray|fused)([._]|$)"
)
_MAY_CHANGE: dict[str, Any] = {
    **dict.fromkeys(("format", "out", "steps", "validation", "hardware"), True),
    **dict.fromkeys(("keep_checkpoints", "keep_episodes", "cache_gb", "settings"), True),
    "tokens": {"micro_batch"},
}


@contextmanager
def training_run(
    plan: TrainingPlan, keep_scores: bool = False, dry: bool = False
) -> Iterator[None]:
    """Holds the recipe's `out`. Of a launcher's processes, only the first locks and writes."""
    is_first = not dry and os.environ.get("RANK", "0") == "0"
    with RunStore(Path(plan.recipe.out, MANIFEST), lock=is_first) as store:
        has_results = any(any(store.folder.glob(pattern)) for pattern in _RESULTS)
        identity = _identity(plan)
        earlier = read_stamped(store.folder / MANIFEST, formats.TRAINING) or {}
        if object_at(earlier, "env").get("k") == 2:
            # That is the default, which the recipes of the first releases spelt out.
            identity["env"].setdefault("k", 2)
        before = object_at(earlier, _DIGESTS)
        if has_results and earlier:
            store.refuse_changes(differences(earlier | {_DIGESTS: None}, identity))
        digests, edits = _digests(plan, before if has_results else {})
        if edits and not keep_scores:
            more = f" and {len(edits) - 1:,} more" * (len(edits) > 1)
            raise UsageError(
                f"{store.folder} holds checkpoints from before a change to {edits[0]}{more}. "
                "Write to a new folder, or give --keep-scores to go on from them all the same."
            )
        if is_first and earlier != (manifest := identity | {_DIGESTS: digests}):
            write_json(store.folder / MANIFEST, formats.TRAINING.stamped(manifest))
        if has_results and not earlier:
            warnings.warn(
                f"{store.folder} holds checkpoints but no {MANIFEST}, so they are taken to be of "
                "this recipe. If they are of another, stop now and write somewhere else.",
                stacklevel=2,
            )
        yield


def delete_checkpoints(folder: Path) -> None:
    """They are several times the model's size, and a finished run never resumes."""
    for checkpoint in folder.glob("checkpoint-*"):
        shutil.rmtree(checkpoint)


def settings_that_matter(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in flat_settings(settings) if not _NOT_THE_EXPERIMENT.search(k)}


def recipe_identity(recipe: Recipe) -> dict[str, Any]:
    """All that makes it another experiment. `steps` is left out, so that a run can grow longer."""
    run = describe_run(recipe.env.id, recipe.env.arguments, None)
    hook = recipe.hook and recipe.hook.model_dump()
    if hook and isinstance(consolidator := hook["arguments"].get("consolidator"), dict):
        hook["arguments"]["consolidator"] = consolidator.get("model")
    identity: dict[str, Any] = described(
        {
            **recipe.model_dump(exclude=_MAY_CHANGE),
            "model": recipe.model.rstrip("/"),
            "env": {"id": recipe.env.id, **recipe.env.arguments, **run["env_kwargs"]}
            | dict.fromkeys(("sandbox", "python", "search_url"))
            | run["runtime"],
            "hook": hook,
            "settings": settings_that_matter(recipe.settings),
        }
    )
    return identity


def _identity(plan: TrainingPlan) -> dict[str, Any]:
    return recipe_identity(plan.recipe) | {
        "chat_template": f"{stable_hash(str(plan.tokenizer.chat_template)):032x}"[:12],
        "task_set": plan.rows[0]["hash"],
    }


def _digests(plan: TrainingPlan, before: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Those of the user's code and of the scheduled tasks, and what has changed since `before`."""
    env, hook = plan.recipe.env, plan.recipe.hook
    given = env.arguments | {"hook": hook and hook.factory}
    sources = RunSettings(env.id, given, None, None).sources
    edits = sources.changes_since(object_at(before, "sources")) if "sources" in before else []
    known = object_at(before, "tasks")
    with closing(env.make()) as made:
        digest_of = TaskDigests(made, env.arguments.get("tasks")).of
        tasks = {task: digest_of(task) for task in sorted({row["task"] for row in plan.rows})}
    edits += [f"the task {task}" for task, now in tasks.items() if known.get(task, now) != now]
    return {"sources": sources.digests, "tasks": known | tasks}, edits
