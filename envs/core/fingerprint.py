"""The hash by which a schedule's row names its task set and its space: `v1-<tasks>-<space>`."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from harness_gym.envs.core.family import Family
from harness_space import Space, UsageError
from harness_space.hashing import stable_hash

HASH_FORMAT = re.compile(r"v1-([0-9a-f]{16})-([0-9a-f]{16})")
# Ids alone are too weak, since many sets count up from `task_0000`; reading every task would cost
# each worker minutes. Rows depend on the ids alone, so an edit that this misses leaves them right.
_TASKS_READ = 64


def row_hash(family: Family, space: Space) -> str:
    """Depends on no path, and not on the order in which the tasks are listed."""
    return f"v1-{_tasks_hash(family)}-{stable_hash(space.fingerprint) % 2**64:016x}"


def misfit(row: Mapping[str, Any], expected: str, family: Family, space: Space) -> UsageError:
    """Says which half of the row's hash is wrong."""
    found = HASH_FORMAT.fullmatch(str(row["hash"]))
    if found is None:
        return UsageError(
            f"the schedule row's hash {row['hash']!r} is damaged or comes from a later "
            "harness-gym; make the schedule again"
        )
    _, own_tasks, own_space = expected.split("-")
    causes = []
    if found[1] != own_tasks:
        then = f" ({row['source']}, as it was then)" if row.get("source") else ""
        causes.append(f"a task set{then} that differs from this env's ({family.source})")
    if found[2] != own_space:
        causes.append(f"a harness space that differs from this env's ({space.name})")
    return UsageError(
        f"the schedule row was made for {' and '.join(causes)}. "
        "Make the env with the schedule's tasks and space, or make the schedule again."
    )


def _tasks_hash(family: Family) -> str:
    ids = sorted(family.task_ids)
    digest = blake2b("\0".join(ids).encode("utf-8", "surrogatepass"), digest_size=8)
    for index in sorted({n * len(ids) // _TASKS_READ for n in range(_TASKS_READ)}):
        if (content := family.task_content(ids[index])) is not None:
            digest.update(blake2b(content).digest())
    return digest.hexdigest()
