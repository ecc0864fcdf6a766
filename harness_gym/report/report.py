"""Gathers episodes and sections, and writes them out."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness_gym import __version__
from harness_gym.report.additions import PAGE, Additions
from harness_gym.report.draws import draw_effects, draw_sections
from harness_gym.report.episodes import Episodes
from harness_gym.report.findings import left_out_in_words
from harness_gym.report.page import render_page
from harness_gym.report.sections import Section
from harness_gym.report.spreadsheet import episodes_csv
from harness_gym.report.summary import Summary, summarize
from harness_gym.rollouts import EpisodeRecord
from harness_gym.storage import formats
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import write_json
from harness_space import Space, load_space


class Report:
    """Findings, plots and transcripts for some episodes. `summary` holds its figures.

    Args:
        records: The episodes, which are read once. There may be none.
        title: The page's heading.
        model: The policy's name.
        scripted: Whether to say that the policy is a script and no model.
        notes: Sentences to put under the title.
        space: The space of the records' harnesses. If any is not in it, there are no effects.
        sections: Plots and tables of your own, which go after the findings.
        left_out: How many tasks the env left out by default.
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
        left_out: int = 0,
    ) -> None:
        self.title = title or (f"Evaluation of {model}" if model else "Evaluation")
        self.notes = [notes] if isinstance(notes, str) else list(notes)
        self.sections = list(sections)
        self._space = load_space(space)
        self._episodes = Episodes()
        self._rows = self._episodes.add(records)
        self.summary: Summary = {
            **formats.SUMMARY.stamped({}),
            "harness_gym": __version__,
            "model": model,
            "scripted": scripted,
            "envs": sorted(self._episodes.envs - {""}),
            "sources": sorted({row.source for row in self._rows} - {""}),
            "left_out": left_out,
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
            notes=[*self.notes, *left_out_in_words(self.summary["left_out"])],
            sections=[*self.sections, *draw_sections(self.summary)],
            summary=self.summary,
            space=self._space,
            episodes=self._episodes,
        )
        return write_atomically(Path(path), page)
