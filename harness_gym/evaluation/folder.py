"""An evaluation's folder: what was asked for, and the episodes that answer it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from harness_gym.evaluation.judge import judge_episodes, with_judgements
from harness_gym.report import Report, Section
from harness_gym.report.additions import Additions, check_no_section_is_lost
from harness_gym.report.transcripts import object_at
from harness_gym.rollouts import EpisodeRecord, Policy, read_records
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import differences
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped, write_json
from harness_gym.storage.json_input import validated
from harness_space import Space, UsageError

MANIFEST = "evaluation.json"
JUDGEMENTS = "judgements.jsonl"


@dataclass(frozen=True)
class Manifest:
    """`jobs` are the ids of the episodes asked for last; the folder may also hold earlier ones.

    `harness_settings` holds, for each outside harness, what shapes its episodes but not its name.
    """

    model: str = ""
    scripted: bool = False
    title: str | None = None
    notes: list[str] = field(default_factory=list)
    space: str = "paper"
    judge: str = ""
    jobs: list[str] | None = None
    harness_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    is_ablation: bool = False

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, formats.EVALUATION.stamped(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        data = read_stamped(folder / MANIFEST, formats.EVALUATION)
        return None if data is None else validated(data, cls, folder / MANIFEST)


@dataclass(frozen=True)
class StoredRun:
    episodes: Path
    manifest: Manifest
    additions: Additions | None = None

    @classmethod
    def at(cls, where: str | os.PathLike[str]) -> "StoredRun":
        """An evaluation's folder, or any file of episode records."""
        path = Path(where)
        episodes = path / EPISODES if path.is_dir() else path
        if not episodes.is_file():
            raise UsageError(
                f"{episodes} does not exist; name an evaluation's folder or a file of episodes"
            )
        if episodes.name != EPISODES:
            return cls(episodes, _guessed_manifest(episodes, None))
        manifest, additions = Manifest.read(episodes.parent), Additions.read(episodes.parent)
        return cls(episodes, manifest or _guessed_manifest(episodes, additions), additions)

    @classmethod
    def resumed(cls, store: RunStore, asked: Manifest) -> "StoredRun":
        """What is `asked` now, with what the folder has from before. It writes nothing."""
        episodes, folder, earlier = store.path, store.folder, Manifest.read(store.folder)
        if earlier is None:
            check_no_section_is_lost(folder, ())
        if earlier is None or not episodes.exists():
            return cls(episodes, asked)
        if earlier.is_ablation != asked.is_ablation and store.records.provenance():
            kind = "an ablation" if earlier.is_ablation else "a run of another kind"
            raise UsageError(f"{folder} holds {kind}; write somewhere else")
        # A model or a harness may change until it has a score, so that a broken one can be mended.
        if scored := {each.harness for each in store.records.provenance()}:
            store.refuse_changes(differences({"model": earlier.model}, {"model": asked.model}))
        for harness in scored & asked.harness_settings.keys() & earlier.harness_settings.keys():
            changes = differences(
                earlier.harness_settings[harness], asked.harness_settings[harness]
            )
            store.refuse_changes([f"under {harness}, {change}" for change in changes])
        manifest = replace(
            asked,
            title=asked.title or earlier.title,
            notes=asked.notes or earlier.notes,
            judge=earlier.judge,
            harness_settings=earlier.harness_settings | asked.harness_settings,
        )
        return cls(episodes, manifest, Additions.read(folder))

    @property
    def judgements(self) -> Path:
        return self.episodes.with_name(JUDGEMENTS)

    def judged_by(self, judge: Policy, *, concurrency: int, progress: bool) -> "StoredRun":
        """Fills in the verdicts that are missing, and makes this the judge that reports show."""
        manifest = replace(self.manifest, judge=name_of(judge))
        judge_episodes(self.records, judge, manifest.judge, self.judgements, concurrency, progress)
        if manifest.jobs is not None:
            manifest.write(self.episodes.parent)
        return replace(self, manifest=manifest)

    def records(self) -> Iterator[EpisodeRecord]:
        wanted = None if self.manifest.jobs is None else set(self.manifest.jobs)
        return (r for r in read_records(self.episodes) if wanted is None or r.job in wanted)

    def report(
        self,
        space: str | Space | None = None,
        sections: Iterable[Section] = (),
        records: Iterable[EpisodeRecord] | None = None,
    ) -> Report:
        """Without `sections` or `records`, it has the folder's stored ones."""
        manifest, records = self.manifest, self.records() if records is None else records
        if manifest.judge:
            records = with_judgements(records, self.judgements, manifest.judge)
        report = Report(
            records,
            title=manifest.title,
            model=manifest.model,
            scripted=manifest.scripted,
            notes=manifest.notes,
            space=space or manifest.space,
            sections=sections,
        )
        if not report.played:
            raise UsageError(f"{self.episodes} holds no episodes yet")
        if manifest.jobs is not None and report.played < len(manifest.jobs):
            report.notes.append(
                f"This evaluation is unfinished: {report.played:,} of its {len(manifest.jobs):,} "
                "episodes have been played. Run it again to resume."
            )
        if self.additions and not report.sections:
            report.sections = list(self.additions.sections)
            if self.additions.episodes != report.played:
                report.notes.append(
                    f"These sections date from when the run had {self.additions.episodes:,} "
                    f"episodes, and it now has {report.played:,}: "
                    f"{', '.join(str(section.title) for section in report.sections)}."
                )
        return report

    def rebuild(self, folder: Path, space: str | Space | None = None) -> Report:
        report = self.report(space)
        check_no_section_is_lost(folder, report.sections)
        report.rewrite(folder)
        return report


def _guessed_manifest(episodes: Path, additions: Additions | None) -> Manifest:
    """For episodes that no evaluation asked for."""
    first = next(read_records(episodes), None)
    settings = first.settings if first else {}
    spec = gym.registry.get(first.env) if first else None
    space = object_at(settings, "env_kwargs").get("space") or (spec and spec.kwargs.get("space"))
    if additions is None:
        model = object_at(settings, "policy").get("model", "")
        return Manifest(model=str(model), space=str(space or "paper"))
    return Manifest(
        model=additions.model,
        scripted=additions.scripted,
        title=additions.title,
        notes=additions.notes,
        space=str(space or additions.space),
    )


def name_of(policy: object) -> str:
    settings = getattr(policy, "settings", None)
    if isinstance(settings, dict) and settings.get("model"):
        return str(settings["model"])
    return str(getattr(policy, "__name__", type(policy).__name__))
