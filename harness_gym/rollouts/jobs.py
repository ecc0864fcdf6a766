"""One episode to play, and the name by which a rerun knows it."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from harness_space.errors import UsageError, whole_number


class CollectionError(RuntimeError):
    """The run had to stop. What it recorded is safe, and a rerun resumes."""


@dataclass(frozen=True)
class Job:
    """`labels` are JSON data, copied to the record. Equal jobs are separate episodes."""

    task: str
    harness: str
    seed: int
    labels: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A harness object, a NumPy integer or a tuple must compare equal after a trip to disk.
        object.__setattr__(self, "harness", getattr(self.harness, "name", self.harness))
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0))
        try:
            labels = json.loads(json.dumps(dict(self.labels), allow_nan=False, default=plain))
        except (TypeError, ValueError) as error:
            raise UsageError(f"a job's labels must be a dict of JSON data: {error}") from None
        object.__setattr__(self, "labels", labels)


def plain(value: Any) -> Any:
    """A `default` for `json.dumps` that takes NumPy's and torch's numbers and arrays."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not JSON data")


def with_ids(jobs: Iterable[Job]) -> Iterator[tuple[str, Job]]:
    """An id does not depend on the jobs' order, so a rerun may add, drop or shuffle them."""
    tally = _Tally()
    for job in jobs:
        if not isinstance(job, Job):
            raise UsageError(f"each job must be a Job(task, harness, seed), not {job!r}")
        text = json.dumps([job.task, job.harness, job.seed, job.labels], sort_keys=True)
        digest = hashlib.blake2b(text.encode(), digest_size=10).digest()
        yield f"{digest.hex()}-{tally.add(digest)}", job


class _Tally:
    """Counts digests in a tenth of a `Counter`'s memory, since a run's jobs need never end."""

    def __init__(self) -> None:
        self._seen = [bytearray() for _ in range(256)]
        self._repeats: Counter[bytes] = Counter()

    def add(self, digest: bytes) -> int:
        """Returns how often it was added before."""
        alike = self._seen[digest[0]]
        if digest not in alike:
            alike += digest
            return 0
        self._repeats[digest] += 1
        return self._repeats[digest]
