"""What every run keeps on disk, and the one check that a rerun is the same run."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Self

from harness_gym.rollouts.make_env import build_env
from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.record_file import RecordFile
from harness_gym.rollouts.settings import RunSettings, differences
from harness_gym.rollouts.task_digests import TaskDigests
from harness_gym.rollouts.worker import WorkerSetup
from harness_gym.storage.formats import Format
from harness_gym.storage.json_files import read_stamped, write_json
from harness_gym.storage.locks import locked
from harness_space import UsageError

# Raise this with each release in which the same replies can earn another score.
_LAST_CORRECTION = "0.4.0"
_NAMES_SHOWN = 4


class RunStore:
    """One process at a time holds it. `path` is the run's main file, which need not exist yet.

    A run's identity stands in each of its records, in a manifest in its folder, or in both.
    """

    def __init__(self, path: str | os.PathLike[str], lock: bool = True) -> None:
        self.path = Path(path)
        self.folder = run_folder(self.path.parent)
        self._held = ExitStack()
        if self.path.exists() and not self.path.is_file():
            raise UsageError(f"{self.path} is not a plain file; name one such as episodes.jsonl")
        if lock:
            try:
                self._held.enter_context(locked(self.path))
            except OSError as error:
                cause = f"{self.folder} cannot be used as a folder: {error.strerror}"
                raise UsageError(cause) from None

    @cached_property
    def records(self) -> RecordFile:
        return self._held.enter_context(closing(RecordFile(self.path)))

    def claim(
        self,
        manifest: str,
        format: Format,
        identity: Mapping[str, Any],
        has_results: bool,
        write: bool = True,
    ) -> bool:
        """Refuses another run's results. Returns whether a manifest vouched for those here."""
        earlier = read_stamped(self.folder / manifest, format)
        if has_results and earlier is not None:
            self.refuse_changes(differences(earlier, identity))
        if write and earlier != identity:
            write_json(self.folder / manifest, format.stamped(dict(identity)))
        return earlier is not None

    def check_records(self, settings: RunSettings, jobs: Iterable[str] | None = None) -> None:
        """Refuses settings that differ from those of the jobs' scores, or else of any score."""
        for scored in self.records.provenance(jobs):
            self.refuse_changes(settings.changes_since(scored))

    def check_edits(self, settings: RunSettings, setup: WorkerSetup, keep_scores: bool) -> None:
        """Refuses scores from before an edit to the user's code, the tasks or their checkers.

        With `keep_scores` they are marked instead, so that only a further edit is refused.
        """
        tasks = self._edited_tasks(setup)
        edits = [
            each for old in self.records.provenance() for each in settings.edits_since(old.settings)
        ]
        if not (edits := [*dict.fromkeys(edits), *(f"the task {task}" for _, task in tasks)]):
            return
        if not keep_scores:
            raise UsageError(
                f"{self.path} holds scores from before a change to {_some(edits)}. Write to a new "
                "folder, or start afresh with --fresh; if the change cannot affect a score, give "
                "--keep-scores (in Python, fresh=True or keep_scores=True)."
            )

        def mark(record: EpisodeRecord) -> None:
            own = settings.edits_since(record.settings)
            if own:
                record.settings["sources"] = settings.sources.digests
            if (now := tasks.get((record.source, record.task), "")) not in ("", record.task_digest):
                record.task_digest = now
                own.append(f"the task {record.task}")
            if own:
                record.settings["edits"] = [*dict.fromkeys(record.settings.get("edits", []) + own)]

        self.records.amend(mark)

    def mixed(self, jobs: Iterable[str] | None = None) -> list[str]:
        """The changes that some of the jobs' scores are older than."""
        scores = self.records.provenance(jobs)
        changes = [edit for each in scores for edit in each.settings.get("edits", ())]
        for version in {each.scored_by for each in scores}:
            if _numbers(version) < _numbers(_LAST_CORRECTION):
                changes.append(f"how harness-gym scores, since {version} (see CHANGELOG.md)")
        return sorted(set(changes))

    def set_aside(self, files: Iterable[Path] = ()) -> None:
        """The records, and these files beside them."""
        if self.path.exists():
            # It refuses a file that is not ours.
            RecordFile(self.path).close()
        set_aside(self.folder, [*files, self.path])

    def _edited_tasks(self, setup: WorkerSetup) -> dict[tuple[str, str], str]:
        """The present digest of each, by its source and id."""
        if not (stored := sorted(each for each in self.records.tasks if each[2])):
            return {}
        with closing(build_env(setup.env, setup.env_kwargs)) as env:
            digests = TaskDigests(env, setup.env_kwargs.get("tasks"))
            if (family := digests.family) is None:
                return {}
            known = set(family.task_ids)
            return {
                (source, task): now
                for source, task, was in stored
                if source == family.source and task in known and (now := digests.of(task)) != was
            }

    def refuse_changes(self, changes: Collection[str]) -> None:
        if changes:
            raise UsageError(
                f"{self.path} holds a run with other settings ({'; '.join(changes)}). "
                "Use the same settings to resume it, or write somewhere else."
            )

    def close(self) -> None:
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def run_folder(given: str | os.PathLike[str]) -> Path:
    folder = Path(given)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; name a folder")
    return folder


def set_aside(folder: Path, files: Iterable[Path]) -> None:
    """Moves those that exist to a new subfolder. Nothing is deleted."""
    if found := [each for each in dict.fromkeys(files) if each.exists()]:
        places = (folder / f"earlier-{number}" for number in count(1))
        (place := next(each for each in places if not each.exists())).mkdir()
        for path in found:
            path.rename(place / path.name)


def mixed_in_words(changes: Sequence[str]) -> list[str]:
    said = f"This result is mixed: some scores were kept from before a change to {_some(changes)}."
    return [said] * bool(changes)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)]
