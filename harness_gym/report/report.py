"""Gathers episodes and sections, and writes them out."""

import os
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path

from harness_gym import __version__
from harness_gym.report.additions import PAGE, Additions
from harness_gym.report.draws import draw_effects, draw_sections
from harness_gym.report.page import render_page
from harness_gym.report.rows import row_of, with_distinct_tasks
from harness_gym.report.sections import Section
from harness_gym.report.spreadsheet import episodes_csv
from harness_gym.report.summary import Summary, summarize
from harness_gym.report.transcripts import TranscriptStore
from harness_gym.rollouts import EpisodeRecord
from harness_gym.storage import formats
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import write_json
from harness_space import Space, load_space

_ORDER = attrgetter("task", "harness", "seed", "is_reference")


class Report:
    """Findings, plots and transcripts for `records`, which are read once and may be empty.

    `model` names the policy, and `scripted` says that it is a script and no model. If any record's
    harness is not in `space`, there are no effects. `notes` go under the title, and `sections`
    after the findings.
    """

    def __init__(
        self,
        records: Iterable[EpisodeRecord] = (),
        *,
        title: str | None = None,
        model: str = "",
        scripted: bool = False,
        notes: Iterable[str] = (),
        space: str | Space = "paper",
        sections: Iterable[Section] = (),
    ) -> None:
        self.title = title or (f"Evaluation of {model}" if model else "Evaluation")
        self.notes = [notes] if isinstance(notes, str) else list(notes)
        self.sections = list(sections)
        self._space = load_space(space)
        self._store = TranscriptStore()
        kept, envs = [], set()
        for record in records:
            kept.append((row_of(record), self._store.add(record)))
            envs.add(record.env)
        # The order in which episodes happened to finish must not show.
        kept.sort(key=lambda pair: _ORDER(pair[0]))
        self._rows = with_distinct_tasks([row for row, _ in kept])
        self._parts = [parts for _, parts in kept]
        self.summary: Summary = {
            **formats.SUMMARY.stamped({}),
            "harness_gym": __version__,
            "model": model,
            "scripted": scripted,
            "envs": sorted(envs - {""}),
            "sources": sorted({row.source for row in self._rows} - {""}),
            **summarize(self._rows, self._space),
        }
        if draws := draw_effects(self._rows, self._space):
            self.summary["draws"] = draws

    @property
    def played(self) -> int:
        """How many records it was given."""
        return len(self._rows)

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Writes `report.html`, and with episodes `summary.json` and `episodes.csv` too.

        With both episodes and sections it adds `sections.json`, for `harness-gym report`.
        """
        page = self.rewrite(Path(folder))
        if self._rows:
            Additions(
                title=self.title,
                model=self.summary["model"],
                scripted=self.summary["scripted"],
                notes=self.notes,
                space=self._space.name,
                episodes=self.played,
                sections=self.sections,
            ).write(Path(folder))
        return page

    def rewrite(self, folder: Path) -> Path:
        """Like `write`, but leaves `sections.json` as its author wrote it."""
        if self._rows:
            write_json(folder / "summary.json", self.summary)
            # Without the byte-order mark, Excel misreads everything but ASCII.
            write_atomically(
                folder / "episodes.csv", "\ufeff" + episodes_csv(self._rows, self._space)
            )
        return self.write_html(folder / PAGE)

    def write_html(self, path: str | os.PathLike[str]) -> Path:
        page = render_page(
            title=self.title,
            notes=self.notes,
            sections=[*self.sections, *draw_sections(self.summary)],
            summary=self.summary,
            space=self._space,
            rows=self._rows,
            parts=self._parts,
            store=self._store,
        )
        return write_atomically(Path(path), page)
