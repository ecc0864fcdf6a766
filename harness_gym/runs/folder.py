"""A run's folder: what was asked for, and the episodes that answer it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from harness_gym.report import Report, Section
from harness_gym.report.report import PAGE, Additions
from harness_gym.report.transcripts import object_at
from harness_gym.rollouts import EpisodeRecord, read_records
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore, mixed_in_words
from harness_gym.rollouts.settings import differences
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped, validated, write_json
from harness_space import Space, UsageError

MANIFEST = "evaluation.json"
EVALUATION = "evaluation"

# What marks a folder that has no manifest.
_KIND_OF_FILE = {
    "ladder.json": "ladder",
    "tuning.json": "tuning",
    "evolve.json": "evolution",
    "comparison.json": "comparison",
    "curves.json": "training",
    "training.json": "training",
}


@dataclass(frozen=True)
class Manifest:
    """`jobs` are the ids of the episodes asked for last; the folder may also hold earlier ones.

    `harness_settings` holds, for each outside harness, what shapes its episodes but not its name.
    `left_out` counts the tasks that the env dropped by default. `mixed` lists the changes that some
    scores are older than.
    """

    kind: str = EVALUATION
    model: str = ""
    scripted: bool = False
    title: str | None = None
    notes: list[str] = field(default_factory=list)
    space: str = "paper"
    judge: str = ""
    jobs: list[str] | None = None
    harness_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    left_out: int = 0
    mixed: list[str] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, formats.EVALUATION.stamped(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        if (data := read_stamped(folder / MANIFEST, formats.EVALUATION)) is None:
            return None
        # Up to 0.3.0, there were these two kinds.
        kind = "ablation" if data.get("is_ablation") else EVALUATION
        return validated({"kind": kind, **data}, cls, folder / MANIFEST)


def kind_of(folder: Path) -> str:
    """Empty for a folder that holds no run, or only episodes."""
    if manifest := Manifest.read(folder):
        return manifest.kind
    kind = next((kind for name, kind in _KIND_OF_FILE.items() if (folder / name).is_file()), "")
    # Episodes that were played into a training run's folder come first.
    return "" if kind == "training" and (folder / EPISODES).exists() else kind


def check_page_may_go(folder: Path, kind: str, kept: Sequence[Section] = ()) -> None:
    """Refuses to write a page of this `kind` over one that could not be made again.

    `kept` are the sections of the new page.
    """
    if not (folder / PAGE).is_file():
        return
    held, titles = kind_of(folder), {section.title for section in kept}
    if additions := Additions.read(folder):
        lost = ", ".join(repr(s.title) for s in additions.sections if s.title not in titles)
    else:
        is_from_episodes = held in ("", EVALUATION) and (folder / "summary.json").is_file()
        lost = "" if is_from_episodes or held == kind else "all of them"
    if lost:
        raise UsageError(
            f"{folder / PAGE} has sections that would be lost ({lost}); "
            "write somewhere else, or remove it"
        )


def check_holds_no_episodes(folder: Path) -> None:
    """For a page that is about other folders' episodes."""
    if (folder / EPISODES).exists():
        raise UsageError(f"{folder} holds an evaluation and its report; write somewhere else")


@dataclass(frozen=True)
class StoredRun:
    episodes: Path
    manifest: Manifest
    additions: Additions | None = None

    @classmethod
    def at(cls, where: str | os.PathLike[str]) -> "StoredRun":
        """A run's folder, or any file of episode records."""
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

    def resumed(self, store: RunStore | None) -> "StoredRun":
        """This run, with what its folder has from before. It writes nothing."""
        asked, folder = self.manifest, self.episodes.parent
        earlier, held = Manifest.read(folder), kind_of(folder)
        has_scores = store is not None and self.episodes.exists() and store.records.provenance()
        if has_scores and held not in ("", asked.kind):
            raise UsageError(f"{folder} holds a run of another kind, {held}; write somewhere else")
        if store is None:
            check_holds_no_episodes(folder)
        if held != asked.kind:
            check_page_may_go(folder, asked.kind)
            return self
        if earlier is None or store is None or not self.episodes.exists():
            return self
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
        return StoredRun(self.episodes, manifest, Additions.read(folder))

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
        report = Report(
            records,
            title=manifest.title,
            model=manifest.model,
            scripted=manifest.scripted,
            notes=manifest.notes,
            space=space or manifest.space,
            sections=sections,
            left_out=manifest.left_out,
        )
        if not report.played:
            raise UsageError(f"{self.episodes} holds no episodes yet")
        report.notes += [
            note for note in mixed_in_words(manifest.mixed) if note not in report.notes
        ]
        report.summary |= {"mixed": manifest.mixed} if manifest.mixed else {}
        if manifest.jobs is not None and report.played < len(manifest.jobs):
            report.notes.append(
                f"This {manifest.kind} is unfinished: {report.played:,} of its "
                f"{len(manifest.jobs):,} episodes have been played. Run it again to resume."
            )
        if self.additions and not report.sections:
            report.sections, report.has_stored_sections = list(self.additions.sections), True
            if self.additions.episodes != report.played:
                report.notes.append(
                    f"These sections date from when the run had {self.additions.episodes:,} "
                    f"episodes, and it now has {report.played:,}: "
                    f"{', '.join(str(section.title) for section in report.sections)}."
                )
        return report

    def rebuild(
        self,
        folder: Path,
        space: str | Space | None = None,
        records: Iterable[EpisodeRecord] | None = None,
    ) -> Report:
        report = self.report(space, records=records)
        check_page_may_go(folder, self.manifest.kind, report.sections)
        report.rewrite(folder)
        return report


def _guessed_manifest(episodes: Path, additions: Additions | None) -> Manifest:
    """For episodes that no study asked for."""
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
