"""An evaluation's folder: what was asked for, and the episodes that answer it."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from harness_gym.evaluation.judge import judge_episodes, with_judgements
from harness_gym.report import Report, Section
from harness_gym.report.report import write_json
from harness_gym.rollouts import EpisodeRecord, Policy, read_records
from harness_space import Space, UsageError

FORMAT = "harness-gym/evaluation"
VERSION = 1
EPISODES = "episodes.jsonl"
MANIFEST = "evaluation.json"
JUDGEMENTS = "judgements.jsonl"


@dataclass(frozen=True)
class Manifest:
    """`jobs` are the ids of the episodes asked for last; the folder may also hold earlier ones."""

    model: str = ""
    scripted: bool = False
    title: str | None = None
    notes: list[str] = field(default_factory=list)
    space: str = "paper"
    judge: str = ""
    jobs: list[str] | None = None

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, {"format": FORMAT, "version": VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        from pydantic import TypeAdapter, ValidationError

        path = folder / MANIFEST
        if not path.is_file():
            return None
        try:
            data = json.loads(path.read_bytes())
            if not isinstance(data, dict) or data.get("format") != FORMAT:
                raise ValueError("it does not describe an evaluation")
            if data.get("version") != VERSION:
                raise ValueError(
                    f"its format is version {data.get('version')!r}; upgrade harness-gym"
                )
            return TypeAdapter(cls).validate_python(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"{path}: {first['loc'][0]}: {first['msg']}") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}: {error}") from None


@dataclass(frozen=True)
class StoredRun:
    episodes: Path
    manifest: Manifest

    @classmethod
    def at(cls, where: str | os.PathLike[str]) -> "StoredRun":
        """An evaluation's folder, or any file of episode records."""
        path = Path(where)
        episodes = path / EPISODES if path.is_dir() else path
        if not episodes.is_file():
            raise UsageError(
                f"{episodes} does not exist; name an evaluation's folder or a file of episodes"
            )
        manifest = Manifest.read(episodes.parent) if episodes.name == EPISODES else None
        if manifest is None:
            first = next(read_records(episodes), None)
            settings = first.settings if first else {}
            manifest = Manifest(
                model=str(settings.get("policy", {}).get("model", "")),
                space=str(settings.get("env_kwargs", {}).get("space", "paper")),
            )
        return cls(episodes, manifest)

    @property
    def judgements(self) -> Path:
        return self.episodes.with_name(JUDGEMENTS)

    def judged_by(self, judge: Policy, *, concurrency: int, progress: bool) -> "StoredRun":
        """Fills in the verdicts that are missing, and makes this the judge that reports show."""
        manifest = replace(self.manifest, judge=name_of(judge))
        judge_episodes(
            self.records(), judge, manifest.judge, self.judgements, concurrency, progress
        )
        if manifest.jobs is not None:
            manifest.write(self.episodes.parent)
        return replace(self, manifest=manifest)

    def records(self) -> Iterator[EpisodeRecord]:
        wanted = None if self.manifest.jobs is None else set(self.manifest.jobs)
        return (r for r in read_records(self.episodes) if wanted is None or r.job in wanted)

    def report(self, space: str | Space | None = None, sections: Iterable[Section] = ()) -> Report:
        manifest, records = self.manifest, self.records()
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
        return report


def name_of(policy: object) -> str:
    settings = getattr(policy, "settings", None)
    if isinstance(settings, dict) and settings.get("model"):
        return str(settings["model"])
    return str(getattr(policy, "__name__", type(policy).__name__))
