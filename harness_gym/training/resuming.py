"""Keeps a training run from going on with the checkpoints of another."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import describe_run, described
from harness_gym.storage import formats
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import flat_settings
from harness_space.hashing import stable_hash

MANIFEST = "training.json"
_RESULTS = ("checkpoint-*", "global_step_*", "*.safetensors")
# The trainers' settings for logs, saving, validation, memory and machines, which may change.
_NOT_THE_EXPERIMENT = re.compile(
    r"(^|[._+])(logging|logger|log_(?!prob)\w+|save|eval|val|ckpt|report_to|tqdm|resume|cache|hub"
    r"|(project|experiment|run)_name|gpu|gpus|nnodes|workers|offload|checkpointing|per_device"
    r"|parallel|server|sleep|use_cpu|transfer_queue|ray)([._]|$)"
)


@contextmanager
def training_run(plan: TrainingPlan, dry: bool = False) -> Iterator[None]:
    """Holds the recipe's `out`. Of a launcher's processes, only the first locks and writes."""
    is_first = not dry and os.environ.get("RANK", "0") == "0"
    with RunStore(Path(plan.recipe.out, MANIFEST), lock=is_first) as store:
        has_results = any(any(store.folder.glob(pattern)) for pattern in _RESULTS)
        is_known = store.claim(MANIFEST, formats.TRAINING, _identity(plan), has_results, is_first)
        if has_results and not is_known:
            warnings.warn(
                f"{store.folder} holds checkpoints but no {MANIFEST}, so they are taken to be of "
                "this recipe. If they are of another, stop now and write somewhere else.",
                stacklevel=2,
            )
        yield


def _identity(plan: TrainingPlan) -> dict[str, Any]:
    """`steps` is left out, so that a run can be made longer."""
    recipe = plan.recipe
    run = describe_run(recipe.env.id, recipe.env.arguments, None)
    hook = recipe.hook and recipe.hook.model_dump()
    if hook and isinstance(consolidator := hook["arguments"].get("consolidator"), dict):
        hook["arguments"]["consolidator"] = consolidator.get("model")
    settings = flat_settings(recipe.settings)
    identity: dict[str, Any] = described(
        {
            **recipe.model_dump(exclude={"format", "out", "steps", "validation", "settings"}),
            "model": recipe.model.rstrip("/"),
            "chat_template": f"{stable_hash(str(plan.tokenizer.chat_template)):032x}"[:12],
            "env": {"id": recipe.env.id, **recipe.env.arguments, **run["env_kwargs"]}
            | dict.fromkeys(("sandbox", "python", "search_url"))
            | run["runtime"],
            "task_set": plan.rows[0]["hash"],
            "hook": hook,
            "settings": {k: v for k, v in settings if not _NOT_THE_EXPERIMENT.search(k)},
        }
    )
    return identity
