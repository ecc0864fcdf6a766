"""Starts a recipe in processes of its own: one for each GPU, if it is TRL's."""

import os
import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness_gym.rollouts.child_process import stopped_at_exit
from harness_gym.training.recipe import Recipe
from harness_space import UsageError

SHARDING = Path(__file__).parent / "recipes" / "launchers" / "fsdp.yaml"


def is_launched() -> bool:
    """Whether a launcher, ours or the user's, started this process as one of a run's."""
    return "WORLD_SIZE" in os.environ


def visible_gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` would name them. Counting them does not start CUDA."""
    try:
        import torch
    except ImportError:
        return []
    count = torch.cuda.device_count()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(number) for number in range(count)]


def take_gpus(count: int, slot: int = 0) -> None:
    """Hides all others from this process, which must not have used one yet. Slots take turns."""
    gpus = visible_gpus()
    if len(gpus) > count:
        start = count * (slot % (len(gpus) // count))
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus[start : start + count])


def gpu_sizes(recipe: Recipe) -> list[int]:
    """The bytes of each GPU that the recipe could use here."""
    import torch

    count = 0 if recipe.settings.get("use_cpu") else torch.cuda.device_count()
    return [torch.cuda.get_device_properties(number).total_memory for number in range(count)]


def is_half(recipe: Recipe) -> bool:
    """Whether it computes in bfloat16. Unless it says, a CPU does so only if that is faster."""
    from harness_gym.policies.cpu_attention import has_fast_bfloat16

    return bool(recipe.settings.get("bf16", gpu_sizes(recipe) or has_fast_bfloat16()))


def processes_for(recipe: Recipe) -> int:
    """A recipe for several GPUs takes those that there are. verl starts its own workers."""
    if recipe.trainer == "verl" or recipe.settings.get("use_cpu") or is_launched():
        return 1
    return max(min(recipe.gpus, len(visible_gpus())), 1)


def train_apart(recipe: Recipe, processes: int, keep_scores: bool = False) -> int:
    """Runs `harness-gym train` on the recipe, and returns its exit code."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "recipe.yaml")
        path.write_text(recipe.to_yaml(), encoding="utf-8")
        launcher = _launcher(recipe, processes) if processes > 1 else []
        command = [sys.executable, *launcher, "-m", "harness_gym", "train", str(path)]
        command += ["--keep-scores"] * keep_scores
        with stopped_at_exit([*command, "--processes", "1"]) as child:
            return child.wait()


def free_port() -> int:
    """Two runs on one machine must not meet at a default port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    return port


def _launcher(recipe: Recipe, processes: int) -> list[str]:
    count, port = str(processes), str(free_port())
    gpus = 0 if recipe.settings.get("use_cpu") else len(visible_gpus())
    if 0 < gpus < processes:
        raise UsageError(f"{processes} processes need a GPU each, and this machine has {gpus}")
    if gpus:
        return [
            *("-m", "accelerate.commands.launch", "--config_file", str(SHARDING)),
            *("--num_processes", count, "--main_process_port", port),
        ]
    # Accelerate shards nothing on CPUs, and would want MPI there.
    return [
        *("-m", "torch.distributed.run", "--nproc-per-node", count),
        *("--master-addr", "127.0.0.1", "--master-port", port),
    ]
